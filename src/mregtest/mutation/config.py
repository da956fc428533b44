"""What a mutation run is asked to do, and the stored state that it may draw on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mregtest.model.errors import UsageError
from mregtest.model.progress import Progress
from mregtest.model.settings import Settings
from mregtest.model.source import Source
from mregtest.mutation.audited_code import AuditedCode
from mregtest.project.layout import Package, audited_files, select_sources
from mregtest.project.plugins import Plugins
from mregtest.project.store import Store


@dataclass(frozen=True)
class MutationConfig:
    settings: Settings
    packages: list[Package]  # The code under audit.
    files: list[Path]  # The part of it to mutate.
    sources: Sequence[Source]
    plugins: Plugins
    store: Store
    progress: Progress
    audited: dict[str, str]
    code: AuditedCode

    @property
    def may_cache(self) -> bool:
        """What depends on the real machine cannot be known to hold next time."""
        return not (self.settings.no_cache or self.settings.reference or self.settings.live)


@contextmanager
def open_config(
    settings: Settings,
    cwd: Path,
    paths: Sequence[str],
    sources: Sequence[Source],
    plugins: Plugins,
    progress: Progress,
) -> Iterator[MutationConfig]:
    base = cwd if paths else settings.root
    packages, files = select_sources(settings.root, base, paths or settings.packages)
    if not packages:
        raise UsageError(
            f"found no package in {settings.root}. Name one, as in `mregtest mutate src/pkg`."
        )
    audited = audited_files(settings.root, packages)
    with Store(settings.state_folder, progress.note) as store:
        code = AuditedCode(audited)
        yield MutationConfig(
            settings, packages, files, sources, plugins, store, progress, audited, code
        )
