"""What a mutation run is asked to do, and the stored state that it may draw on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from mregtest._errors import UsageError
from mregtest.engine.workspace import Workspace
from mregtest.judge.audited_code import AuditedCode
from mregtest.project.cache_file import CacheFile
from mregtest.project.files import shown_path
from mregtest.project.layout import Package, audited_files, select_sources
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.reports.progress import Progress
from mregtest.worker.protocol.source import ScenarioSource, file_of


@dataclass(frozen=True, kw_only=True)
class MutationConfig:
    """All that is settled before `mutate` or `audit` runs anything."""

    settings: Settings
    packages: list[Package]  # The code under audit.
    files: list[Path]  # The part of it to mutate.
    sources: Sequence[ScenarioSource]  # The scenarios that judge the mutants.
    plugins: Plugins
    cache: CacheFile
    progress: Progress
    audited: dict[str, str]  # The real path of each file under audit, to the path that is shown.
    code: AuditedCode
    workspace: Workspace
    keeps_traces: bool = False  # Keep both traces of each flagged mutant, for a packet.
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def pytest_arguments(self) -> tuple[str, ...]:
        """The selection of tests, with paths that hold in any checkout."""
        words = (word for one in self.sources if one.kind == "test" for word in one.arguments)
        root = self.settings.root
        return tuple(
            shown_path(file_of(one), root) + one.removeprefix(file_of(one)) for one in words
        )

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """Add the seconds that the block takes to `timings`."""
        started = monotonic()
        yield
        self.timings[stage] = round(self.timings.get(stage, 0) + monotonic() - started, 3)


@contextmanager
def open_config(
    settings: Settings,
    cwd: Path,
    paths: Sequence[str],
    sources: Sequence[ScenarioSource],
    plugins: Plugins,
    progress: Progress,
) -> Iterator[MutationConfig]:
    """Find the code that `paths` name, or else the project's own, and open its cache."""
    base = cwd if paths else settings.root
    packages, files = select_sources(settings.root, base, paths or settings.packages)
    if not packages:
        raise UsageError(
            f"found no package in {settings.root}. Name one, as in `mregtest mutate src/pkg`."
        )
    with open_config_for(settings, packages, files, sources, plugins, progress) as config:
        yield config


@contextmanager
def open_config_for(
    settings: Settings,
    packages: list[Package],
    files: list[Path],
    sources: Sequence[ScenarioSource],
    plugins: Plugins,
    progress: Progress,
) -> Iterator[MutationConfig]:
    """Read the code of these packages as it is now, and open the project's cache."""
    audited = audited_files(settings.root, packages)
    with (
        Workspace(settings, packages) as workspace,
        CacheFile(settings.state_folder, progress.note) as cache,
    ):
        code = AuditedCode(
            {workspace.copy.at_start(path): shown for path, shown in audited.items()}
        )
        yield MutationConfig(
            settings=settings,
            packages=packages,
            files=files,
            sources=sources,
            plugins=plugins,
            cache=cache,
            progress=progress,
            audited=audited,
            code=code,
            workspace=workspace,
        )
