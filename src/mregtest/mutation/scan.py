"""Looking for hazards in source files, without running them."""

from collections.abc import Sequence
from pathlib import Path

from mregtest.model.catalogue import Scan
from mregtest.model.errors import UsageError
from mregtest.model.settings import Settings
from mregtest.mutation.discovery.pool import Pool, read_files
from mregtest.project.layout import find_packages, select_sources
from mregtest.project.plugins import Plugins


def scan(targets: Sequence[str], cwd: Path, settings: Settings, plugins: Plugins) -> Scan:
    warnings: list[str] = []
    files = read_files(_files(targets, cwd, settings), settings.root, warnings)
    with Pool(plugins, ()) as pool:
        results = [result for _, result in pool.examine("scan", files, settings.jobs)]
    warnings += [warning for result in results for warning in result.warnings]
    read = sum(not result.skipped for result in results)
    if not read:
        cause = " ".join(warnings) or "Name a file, folder or package."
        raise UsageError(f"there is no Python source to scan. {cause}")
    hazards = [hazard for result in results for hazard in result.found]
    return Scan(files=read, hazards=hazards, warnings=warnings)


def _files(targets: Sequence[str], cwd: Path, settings: Settings) -> list[Path]:
    """A file that is named is taken as it is. Folders and packages are taken without tests."""
    if not targets:
        packages = find_packages(settings.root, settings.packages)
        return [path for package in packages for path in package.files()]
    named = [(cwd / target).resolve() for target in targets if (cwd / target).is_file()]
    others = [target for target in targets if not (cwd / target).is_file()]
    return named + (select_sources(settings.root, cwd, others)[1] if others else [])
