"""The temporary files and the processes of one command. None outlives it."""

import itertools
import os
import shutil
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from os.path import join
from pathlib import Path
from typing import Self

from blake3 import blake3

from mregtest._errors import MregtestError, UsageError
from mregtest._shortening import first_names
from mregtest.engine.cleanup import WORKERS_FOLDER, CleanupProcess
from mregtest.engine.copy.project_copy import ProjectCopy
from mregtest.engine.locked_folder import locked_folder
from mregtest.engine.processes import Descendants
from mregtest.engine.protection import landlock
from mregtest.engine.protection.access_server import AccessServer
from mregtest.engine.protection.turns import Turns
from mregtest.engine.watchdog import Watchdog
from mregtest.project.files import shown_path
from mregtest.project.layout import Package
from mregtest.project.settings import Settings
from mregtest.trace.comparison.folding import Contents
from mregtest.trace.lines import trace_hash
from mregtest.worker.protocol import WORKER_DIR_VARIABLE
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worker.subprocesses import SITECUSTOMIZE
from mregtest.worlds import native
from mregtest.worlds.axes.address import fix_addresses

_LOCK_POLL_SECONDS = 0.002
_LONGEST_PARENT_OF_SCRATCH_FOLDERS = len("/private/tmp")
_WRITABLE_FOLDERS = ("traces", "code", "hypothesis", "notes")
_LEAST_FREE_BYTES = 1 << 20
_MOST_NAMED_FILES = 5
_NO_LIBRARY = (
    "mregtest was installed without its preloaded library, so native code and other programs get "
    "the real clock, entropy and directory order. Install it from its source with a C compiler."
)
_RANDOM_ADDRESSES = (
    "Address randomisation cannot be turned off here. A difference that comes of `address` is "
    "still found, but `--world` may not repeat it."
)
_NOT_CONFINED = (
    "This system cannot confine child programs and native code, so they may change files outside "
    "the project. That takes Linux 5.19 or newer, with Landlock switched on."
)


class Cancelled(Exception):
    """The command is ending, so what happened to a worker says nothing about the user's code."""


class Workspace:
    """What the workers of one command share: the project's copy, and the means to end them.

    When the `with` block ends, every run is stopped and all their files are removed.
    """

    def __init__(
        self, settings: Settings, packages: Sequence[Package], left_out: Sequence[str] = ()
    ) -> None:
        """The copy lacks the paths that are `left_out`."""
        self._root = settings.root
        self.parent_of_scratch_folders = _private_folder(_short_temporary_folder())
        self.closing = threading.Event()
        self.watchdog = Watchdog()
        self.descendants = Descendants(skips_older=True)
        self.turns = Turns(self.pause)
        self.refused_calls: set[str] = set()  # Those that were refused a write with no mutant.
        self.opened_folders: list[str] = []  # Where runs make temporary files outside TMPDIR.
        # For each source, the scenarios that have changed a shared file or used a server.
        self.sharing_calls: dict[ScenarioSource, set[str]] = defaultdict(set)
        # Where a worker could not fork, or had changed the copy, which the next run would lack.
        self.unusable_fork_points: set[Hashable] = set()
        # A connection has left the machine, so native code must get real entropy and real time.
        self.is_online = False
        self._numbers = itertools.count()
        self._runs_under_way = 0
        self._run_ended = threading.Condition()
        with ExitStack() as stack:
            stack.callback(self.watchdog.stop)
            self.path, self.cleanup = stack.enter_context(temporary_folder())
            self.preloaded_library = _preloadable_path(self.path)
            for name in (*_WRITABLE_FOLDERS, WORKERS_FOLDER, "startup"):
                os.mkdir(join(self.path, name))
            Path(self.path, "startup", "sitecustomize.py").write_bytes(SITECUSTOMIZE.encode())
            # A result may rest on the copy's path, so each command of a project gets the same.
            name = blake3(os.fsencode(settings.root)).hexdigest(3)
            stem = join(os.path.dirname(self.path), name)
            folder = stack.enter_context(locked_folder(stem, self.cleanup))
            self.copy = ProjectCopy(folder, settings, packages, left_out)
            stack.callback(self.copy.close)
            self.access_server = AccessServer()
            stack.callback(self.access_server.close)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        with self._run_ended:
            self._run_ended.wait_for(lambda: not self._runs_under_way)
        self._resources.close()

    def warnings(self) -> Iterator[str]:
        """Yield what a report must say about this system and the user's files."""
        if sys.platform == "linux" and not native.IS_BUILT:
            yield _NO_LIBRARY
        if not fix_addresses():
            yield _RANDOM_ADDRESSES
        if not landlock.is_available():
            yield _NOT_CONFINED
        if edited := [shown_path(path, self._root) for path in self.copy.edited_files()]:
            names = first_names(edited, _MOST_NAMED_FILES)
            yield f"{names} changed during the run. This report is about the files as they were."

    def cancel(self) -> None:
        """Kill the runs that are under way. They, and any that follow, raise `Cancelled`."""
        self.closing.set()
        self.watchdog.expire_all()

    @property
    def writable_folders(self) -> list[str]:
        """The folders in which workers share traces, compiled code and Hypothesis's tables."""
        return [join(self.path, name) for name in _WRITABLE_FOLDERS]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the workspace until the block ends, since a run is using it."""
        with self._run_ended:
            self.raise_if_closing()
            self._runs_under_way += 1
        try:
            yield
        finally:
            with self._run_ended:
                self._runs_under_way -= 1
                self._run_ended.notify_all()

    def pause(self) -> None:
        """Wait a moment before another attempt at a lock."""
        self.closing.wait(_LOCK_POLL_SECONDS)
        self.raise_if_closing()

    def raise_if_closing(self) -> None:
        if self.closing.is_set():
            raise Cancelled

    def raise_if_disk_is_full(self) -> None:
        """Stop the command on a full disk, where every test fails through no fault of a mutant."""
        if shutil.disk_usage(self.path).free < _LEAST_FREE_BYTES:
            raise MregtestError(
                f"the disk that holds {os.path.dirname(self.path)} is full. Free some space or "
                "set TMPDIR, then run again to resume."
            )

    def new_path(self, folder: str = "") -> str:
        """Return an unused path. All have one length, so that no worker's heap differs by it."""
        return join(self.path, folder, f"{next(self._numbers):07}")

    def write_file(self, text: str) -> str:
        """Write a file that workers may read, and return its path."""
        path = self.new_path()
        Path(path).write_bytes(text.encode())
        return path

    @contextmanager
    def keeping_contents(self) -> Iterator[tuple[str, Contents]]:
        """Give a folder in which runs can store what their digests stand for, and its reader."""
        folder = Path(self.new_path("notes"))
        folder.mkdir()

        def contents(digest: str) -> bytes | None:
            return (folder / digest).read_bytes() if (folder / digest).exists() else None

        try:
            yield str(folder), contents
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def trace_path(self, digest: str) -> Path:
        return Path(self.path, "traces", digest)

    def trace_lines(self, digest: str) -> Iterator[bytes]:
        with self.trace_path(digest).open("rb") as stream:
            yield from stream

    def store_trace(self, trace: bytes) -> str:
        """Store a trace under its hash, and return the hash."""
        digest = trace_hash(trace)
        if not self.trace_path(digest).exists():
            partial = Path(self.new_path())
            partial.write_bytes(trace)
            # Windows cannot replace an equal trace that another thread has just stored.
            with suppress(FileExistsError):
                partial.rename(self.trace_path(digest))
        return digest


@contextmanager
def temporary_folder() -> Iterator[tuple[str, CleanupProcess]]:
    """Yield a new folder, and the process that removes it however this one ends."""
    path = tempfile.mkdtemp(prefix="run-", dir=_private_folder(tempfile.gettempdir()))
    cleanup = CleanupProcess(path)
    try:
        yield path, cleanup
    finally:
        cleanup.finish()


def _preloadable_path(workspace: str) -> str:
    """Return a path of the preloaded library that LD_PRELOAD can hold, or nothing."""
    if not native.IS_BUILT:
        return ""
    link = join(workspace, os.path.basename(native.LIBRARY))
    os.symlink(native.LIBRARY, link)
    return next((path for path in (native.LIBRARY, link) if not {" ", ":"} & set(path)), "")


def _private_folder(parent: str) -> str:
    """Return this user's folder under `parent`, which is the same for every command."""
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = join(os.path.realpath(parent), f"mregtest-{user or 0}")
    os.makedirs(folder, 0o700, exist_ok=True)
    if user is not None and os.lstat(folder).st_uid != user:
        raise UsageError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    return folder


def _short_temporary_folder() -> str:
    """Return a temporary folder whose path leaves room for the name of a Unix socket.

    The path of a socket has at most 104 bytes on macOS and 108 on Linux. Under a long TMPDIR, such
    as macOS's own, a world's folder would leave too few.
    """
    usual = tempfile.gettempdir()
    is_long = len(os.fsencode(os.path.realpath(usual))) > _LONGEST_PARENT_OF_SCRATCH_FOLDERS
    # A command that a test runs under mregtest may write only in that test's own TMPDIR.
    is_nested = WORKER_DIR_VARIABLE in os.environ
    can_move = os.name == "posix" and os.access("/tmp", os.W_OK) and not is_nested
    return "/tmp" if is_long and can_move else usual
