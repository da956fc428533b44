"""Looks for hazards in source files, without running them."""

from collections.abc import Sequence
from pathlib import Path

from mregtest._errors import UsageError
from mregtest.mutants.discovery.parser_pool import ParserPool
from mregtest.mutants.discovery.source_files import read_files
from mregtest.mutants.listings import Scan
from mregtest.project.files import shown_path
from mregtest.project.layout import find_packages, select_sources
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings


def scan(targets: Sequence[str], cwd: Path, settings: Settings, plugins: Plugins) -> Scan:
    """Return the hazards in the targets, or in the project's packages if there are no targets."""
    warnings: list[str] = []
    named = [(cwd / target).resolve() for target in targets if (cwd / target).is_file()]
    paths = named + _files_in_packages(targets, cwd, settings)
    files = read_files(paths, settings.root, warnings)
    with ParserPool(plugins, ()) as pool:
        results = {file.path: result for file, result in pool.examine("scan", files, settings.jobs)}
    warnings += [warning for result in results.values() for warning in result.warnings]
    read = {path for path, result in results.items() if not result.skipped}
    if not read:
        cause = " ".join(warnings) or "Name a file, folder or package."
        raise UsageError(f"there is no Python source to scan. {cause}")
    hazards = [hazard for result in results.values() for hazard in result.found]
    unscanned = sorted({shown_path(path, settings.root) for path in named} - read)
    return Scan(files=len(read), hazards=hazards, warnings=warnings, unscanned=unscanned)


def _files_in_packages(targets: Sequence[str], cwd: Path, settings: Settings) -> list[Path]:
    """Return the files of the targets that are folders or packages, without their tests."""
    if not targets:
        packages = find_packages(settings.root, settings.packages)
        return [path for package in packages for path in package.files()]
    others = [target for target in targets if not (cwd / target).is_file()]
    return select_sources(settings.root, cwd, others)[1] if others else []
