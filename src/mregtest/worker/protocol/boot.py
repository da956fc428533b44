"""How the controller and a worker talk.

The controller writes the worker's `Boot`, and then each `Request`, to a file in the worker's
folder, where the Python processes that a scenario starts can read them too. A byte on the worker's
standard input starts a request. The worker answers with one JSON message to a line.
"""

import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from os.path import join
from typing import Any

from mregtest.interpreter import real
from mregtest.mutants.change import CompiledFunction
from mregtest.worker.protocol import BOOT_FILE, REQUEST_FILE, experiments, requests
from mregtest.worker.protocol.copy_paths import CopyPaths
from mregtest.worker.protocol.requests import ForkPoint, ProbeLevel, Request
from mregtest.worker.protocol.source import Kind
from mregtest.worlds.world import World


@dataclass(frozen=True, kw_only=True)
class Boot:
    """What a worker is started with. It holds for all the requests that the worker serves."""

    root: str
    cwd: str
    kind: Kind
    target: str  # A scenario's file or module.
    arguments: list[str]  # The names of scenarios, pytest's arguments, or a command's argv.
    only_tests: list[str]  # If given, pytest collects little more than these.
    patched: dict[str, str]  # The text to load in place of a file, by its real path.
    outputs: list[str]
    command_variables: dict[str, str | None]  # The world's part of a command's environment.
    world: World
    seed: int | None  # From `--seed`, which outranks a scenario's own.
    fork_point: ForkPoint
    fork_file: str  # If given, the cold fork point is just before this file is loaded.
    probes: ProbeLevel
    mutated_lines: Mapping[str, frozenset[int]]  # Those with statement probes, by shown path.
    fixtures: tuple[str, ...]  # The session fixtures that are set up before the warm fork point.
    values: bool  # Whether traces hold values, or outcomes alone.
    trace_format: int  # That of the traces of tests.
    audited: dict[str, str]  # The real path of each file under audit, to the path that is shown.
    packages: list[list[str]]  # The name, location and import root of each.
    plugins: list[str]
    preload: list[str]  # The libraries that a cold fork server imports for its children.
    preloaded_library: str  # Its path, or nothing if there is none.
    replays: str
    ignore: list[str]
    # The controller reads `.env`, since importing dotenv here would shadow the project's own.
    dotenv: tuple[tuple[str, str], ...]
    scratch: str  # The folder that holds the world's TMPDIR and HOME.
    canonical_scratch: str  # What `scratch` would be if no other run were using that folder.
    workspace: str  # The folder that the workers of one command share.
    worker_dir: str  # The folder of this worker's own files.
    copy: CopyPaths  # The paths above lead to the project's copy.


_CLASSES = vars(requests) | vars(experiments)
_CLASSES |= {kind.__name__: kind for kind in (Boot, CompiledFunction, CopyPaths, World)}


class _Unpickler(pickle.Unpickler):
    """Uses the classes that this module imported, even if mregtest is the package under audit."""

    def find_class(self, module: str, name: str) -> Any:
        return _CLASSES[name]


def encode(message: Boot | Request) -> bytes:
    return pickle.dumps(message)


def _read(path: str) -> Any:
    with real.open(path, "rb") as file:
        return _Unpickler(io.BytesIO(file.read())).load()


def read_boot(worker_dir: str) -> Boot:
    boot: Boot = _read(join(worker_dir, BOOT_FILE))
    return boot


def read_request(worker_dir: str) -> Request:
    request: Request = _read(join(worker_dir, REQUEST_FILE))
    return request
