"""What a worker is started with."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os.path import join

from mregtest.interpreter import real
from mregtest.project.dotenv_files import dotenv_variables
from mregtest.project.layout import Package
from mregtest.project.settings import Settings
from mregtest.worker.protocol import WORKER_DIR_VARIABLE
from mregtest.worker.protocol.boot import Boot
from mregtest.worker.protocol.copy_paths import CopyPaths
from mregtest.worker.protocol.experiments import LineReach
from mregtest.worker.protocol.requests import (
    ExperimentRequest,
    ForkPoint,
    ProbeLevel,
    Request,
    TrialRequest,
)
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worker.subprocesses import LINEAGE_VARIABLE
from mregtest.worlds.environment import native_values, world_variables
from mregtest.worlds.native import Field, packed, preload_variables
from mregtest.worlds.world import World

# What a surrounding test run, coverage run or mregtest run has left in the environment.
_NOT_INHERITED = (
    "PYTEST_CURRENT_TEST",
    "PYTEST_XDIST_",
    "COV_CORE_",
    "COVERAGE_PROCESS_",
    LINEAGE_VARIABLE,
)


@dataclass(frozen=True)
class PoolConfig:
    """What all the workers of one command share."""

    settings: Settings
    packages: Sequence[Package] = ()
    plugins: Sequence[str] = ()
    audited: dict[str, str] = field(default_factory=dict)  # Shown paths, by real path.
    # By shown path: the lines that get a probe where the level is "statements".
    mutated_lines: Mapping[str, frozenset[int]] = field(default_factory=dict)
    values: bool = True  # Whether the traces of tests hold values, or outcomes alone.


@dataclass(frozen=True)
class WorkerSpec:
    """Which worker a request needs."""

    source: ScenarioSource
    world: World
    fork_point: ForkPoint = "never"
    probes: ProbeLevel = "none"
    # The libraries that a cold fork server imports for its children.
    preload: tuple[str, ...] = field(default=(), compare=False)
    fork_file: str = ""  # The real path of the file until whose import the cold fork point waits.
    fixtures: tuple[str, ...] = ()  # The session fixtures to set up before the warm fork point.


def boot_for(
    config: PoolConfig,
    spec: WorkerSpec,
    *,
    scratch: str,
    canonical: str,
    workspace: str,
    worker_dir: str,
    copy: CopyPaths,
    preloaded_library: str,
) -> Boot:
    """Return what a worker reads as it starts. `Boot` explains the arguments."""
    source, settings = spec.source, config.settings
    is_command = source.kind == "command"
    needs_instruments = spec.probes != "none" or source.kind == "test"
    inside = copy.inside
    audited = config.audited if needs_instruments else {}
    return Boot(
        root=inside(str(settings.root)),
        cwd=inside(source.cwd),
        kind=source.kind,
        target=inside(source.target),
        arguments=list(map(inside, source.arguments)),
        only_tests=list(source.only_tests),
        patched={inside(path): text for path, text in source.patched},
        outputs=list(map(inside, source.outputs)),
        command_variables=(
            world_variables(spec.world, scratch, command=True) if is_command else {}
        ),
        world=spec.world,
        seed=settings.seed,
        fork_point="never" if is_command else spec.fork_point,
        fork_file=inside(spec.fork_file),
        probes=spec.probes,
        mutated_lines=config.mutated_lines if spec.probes == "statements" else {},
        fixtures=spec.fixtures,
        values=config.values,
        trace_format=source.trace_format or settings.test_trace_format,
        audited={inside(path): shown for path, shown in audited.items()},
        packages=[
            [package.name, inside(str(package.location)), inside(str(package.import_root))]
            for package in config.packages
        ],
        plugins=list(map(inside, config.plugins)),
        preload=list(spec.preload),
        replays=inside(str(settings.replays_folder)),
        ignore=[*settings.ignore, *source.ignore],
        dotenv=dotenv_variables(source.cwd),
        scratch=scratch,
        canonical_scratch=canonical,
        workspace=workspace,
        worker_dir=worker_dir,
        copy=copy,
        preloaded_library=preloaded_library,
    )


def in_copy(request: Request, copy: CopyPaths) -> Request:
    """Return the request with the paths that it names leading to the copy."""
    if isinstance(request, TrialRequest):
        changes = (replace(change, file=copy.inside(change.file)) for change in request.changes)
        return replace(request, changes=tuple(changes))
    if isinstance(request, ExperimentRequest):
        method, free = request.experiment.method, request.experiment.free
        if isinstance(method, LineReach):
            method = LineReach({copy.inside(path): lines for path, lines in method.lines.items()})
        moved = request.experiment._replace(method=method, free=frozenset(map(copy.inside, free)))
        return replace(request, experiment=moved)
    return request


def native_state_for(world: World, copied_at: int, *, is_online: bool) -> bytes:
    """Return the file that a worker's processes share with the preloaded library."""
    connections = {Field.IS_ONLINE: is_online, Field.PROXY_PORT: _proxy_port()}
    # The system stamps files from a clock that lags.
    copying = {
        Field.COPY_BEGAN: copied_at - real.FILE_CLOCK_LAG_NS,
        Field.COPY_ENDED: real.time_ns(),
    }
    return packed(native_values(world) | connections | copying)


def _proxy_port() -> int:
    """Return the port of the proxy that secure connections go through, or 0 if there is none."""
    for name in ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"):
        if port := re.search(r":(\d{1,5})/?$", os.environ.get(name, "")):
            return int(port[1])
    return 0


def environment_for(boot: Boot) -> dict[str, str]:
    """Return a worker's environment. A command gets its world from the worker that starts it."""
    variables: dict[str, str | None] = {
        name: boot.copy.inside(value)
        for name, value in os.environ.items()
        if not name.startswith(_NOT_INHERITED)
    }
    if boot.kind != "command":
        variables |= world_variables(boot.world, boot.scratch, command=False)
    variables |= preload_variables(os.environ, boot.preloaded_library)
    variables |= {
        WORKER_DIR_VARIABLE: boot.worker_dir,
        "PYTHONDONTWRITEBYTECODE": "1",
        "HYPOTHESIS_STORAGE_DIRECTORY": join(boot.worker_dir, "hypothesis"),
    }
    return {name: value for name, value in variables.items() if value is not None}
