"""What a worker is started with."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import join

from mregtest.model.requests import ForkPoint, ProbeLevel
from mregtest.model.settings import Settings
from mregtest.model.source import Source
from mregtest.model.world import World
from mregtest.project.dotenv_files import dotenv_variables
from mregtest.project.layout import Package
from mregtest.runtime.axes.environment import native_values, world_variables
from mregtest.runtime.native import Field, packed, preload_variables
from mregtest.runtime.protocol import Boot
from mregtest.runtime.subprocesses import LINEAGE_VARIABLE, WORKER_DIR_VARIABLE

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
    values: bool = True  # Whether the traces of tests hold values, or outcomes alone.


@dataclass(frozen=True)
class WorkerSpec:
    """Which worker a request needs."""

    source: Source
    world: World
    fork_point: ForkPoint = "never"
    probes: ProbeLevel = "none"
    # The standard modules that a cold fork server imports for its children.
    preload: tuple[str, ...] = field(default=(), compare=False)
    fork_file: str = ""  # The real path of the file until whose import the cold fork point waits.


def boot_for(
    config: PoolConfig,
    spec: WorkerSpec,
    *,
    scratch: str,
    canonical: str,
    workspace: str,
    worker_dir: str,
    own_folders: Sequence[str],
    asks_before_writing: bool,
    preloaded_library: str,
) -> Boot:
    """Return what a worker reads as it starts. `Boot` explains the arguments."""
    source, settings = spec.source, config.settings
    is_command = source.kind == "command"
    needs_instruments = spec.probes != "none" or source.kind == "test"
    return Boot(
        root=str(settings.root),
        cwd=source.cwd,
        kind=source.kind,
        target=source.target,
        arguments=list(source.arguments),
        only_tests=list(source.only_tests),
        outputs=list(source.outputs),
        command_variables=(
            world_variables(spec.world, scratch, command=True) if is_command else {}
        ),
        world=spec.world,
        seed=settings.seed,
        fork_point="never" if is_command else spec.fork_point,
        fork_file=spec.fork_file,
        probes=spec.probes,
        values=config.values,
        audited=config.audited if needs_instruments else {},
        packages=[
            [package.name, str(package.location), str(package.import_root)]
            for package in config.packages
        ],
        plugins=list(config.plugins),
        preload=list(spec.preload),
        replays=str(settings.replays_folder),
        ignore=[*settings.ignore, *source.ignore],
        dotenv=dotenv_variables(source.cwd),
        scratch=scratch,
        canonical_scratch=canonical,
        workspace=workspace,
        worker_dir=worker_dir,
        own_folders=list(own_folders),
        asks_before_writing=asks_before_writing,
        preloaded_library=preloaded_library,
    )


def native_state_for(world: World, *, is_online: bool) -> bytes:
    """Return the file that a worker's processes share with the preloaded library."""
    connections = {Field.IS_ONLINE: is_online, Field.PROXY_PORT: _proxy_port()}
    return packed(native_values(world) | connections)


def _proxy_port() -> int:
    """Return the port of the proxy that secure connections go through, or 0 if there is none."""
    for name in ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"):
        if port := re.search(r":(\d{1,5})/?$", os.environ.get(name, "")):
            return int(port[1])
    return 0


def environment_for(boot: Boot) -> dict[str, str]:
    """Return a worker's environment. A command gets its world from the worker that starts it."""
    variables: dict[str, str | None] = {
        name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)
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
