"""The temporary files and the processes of one command. None outlives it."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os.path import join
from pathlib import Path
from typing import Self

from mregtest.engine import cleanup
from mregtest.engine.locks import FileLock
from mregtest.engine.protection.turns import Turns
from mregtest.engine.watchdog import Watchdog
from mregtest.model.access import BaselineWrites
from mregtest.model.errors import MregtestError, UsageError
from mregtest.model.source import Source
from mregtest.model.trace import trace_hash
from mregtest.runtime.subprocesses import SITECUSTOMIZE, WORKER_DIR_VARIABLE

_LOCK_POLL_SECONDS = 0.002
_LONGEST_PARENT_OF_WORLDS = len("/private/tmp")
_WRITABLE_FOLDERS = ("traces", "code", "hypothesis", "notes")
_LEAST_FREE_BYTES = 1 << 20


class Cancelled(Exception):
    """The command is ending, so what happened to a worker says nothing about the user's code."""


def _private_folder(parent: str) -> str:
    """Return this user's folder under `parent`, which is the same for every command."""
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = join(os.path.realpath(parent), f"mregtest-{user or 0}")
    os.makedirs(folder, 0o700, exist_ok=True)
    if user is not None and os.lstat(folder).st_uid != user:
        raise UsageError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    return folder


def _parent_of_worlds() -> str:
    """Return where the worlds' temporary folders go.

    The path of a Unix socket has at most 104 bytes on macOS and 108 on Linux. Under a long TMPDIR,
    such as macOS's own, a world's folder would leave too few for the socket's name.
    """
    usual = tempfile.gettempdir()
    is_long = len(os.fsencode(os.path.realpath(usual))) > _LONGEST_PARENT_OF_WORLDS
    is_nested = (
        WORKER_DIR_VARIABLE in os.environ
    )  # Run by a test under mregtest, whose folder it keeps.
    can_move = os.name == "posix" and os.access("/tmp", os.W_OK) and not is_nested
    return "/tmp" if is_long and can_move else usual


class Workspace:
    """The temporary folder of one command, and the process that cleans up after it."""

    def __init__(self) -> None:
        self.base = _private_folder(_parent_of_worlds())
        self.path = tempfile.mkdtemp(prefix="run-", dir=_private_folder(tempfile.gettempdir()))
        self.closing = threading.Event()
        self.watchdog = Watchdog()
        self.turns = Turns(self._pause)
        self.baseline_writes = BaselineWrites()
        # For each source, the scenarios that have changed the user's files or used a server.
        self.sharing: dict[Source, set[str]] = defaultdict(set)
        # Sources whose imports write to the user's files, so that every run must repeat them.
        self.imports_each_time: set[Source] = set()
        self._numbers = itertools.count()
        self._telling = threading.Lock()
        self._runs_under_way = 0
        self._run_ended = threading.Condition()
        for name in (*_WRITABLE_FOLDERS, "workers", "startup", cleanup.UNDO_FOLDER):
            os.mkdir(join(self.path, name))
        self._cleanup_process = subprocess.Popen(
            [sys.executable, "-P", "-m", cleanup.__name__, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **cleanup.OWN_GROUP,
        )
        Path(self.path, "startup", "sitecustomize.py").write_text(SITECUSTOMIZE, encoding="utf-8")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.watchdog.expire_all()
        with self._run_ended:
            self._run_ended.wait_for(lambda: not self._runs_under_way)
        self.watchdog.stop()
        with self._telling, suppress(OSError):
            assert self._cleanup_process.stdin is not None
            self._cleanup_process.stdin.close()
        self._cleanup_process.wait()

    @property
    def writable_folders(self) -> list[str]:
        """The folders in which workers share traces, compiled code and Hypothesis's tables."""
        return [join(self.path, name) for name in _WRITABLE_FOLDERS]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the workspace until the block ends, since it holds copies of the user's files."""
        with self._run_ended:
            self.check()
            self._runs_under_way += 1
        try:
            yield
        finally:
            with self._run_ended:
                self._runs_under_way -= 1
                self._run_ended.notify_all()

    def new_path(self, folder: str = "") -> str:
        # Of one length, so that no worker's heap differs from another's.
        return join(self.path, folder, f"{next(self._numbers):07}")

    def write_file(self, text: str) -> str:
        """Write a file that workers may read, and return its path."""
        path = self.new_path()
        Path(path).write_bytes(text.encode())
        return path

    def tell_cleanup(self, name: str, *chore: object) -> None:
        """What to undo if we die. With no chore, that it is done."""
        with self._telling:
            pipe = self._cleanup_process.stdin
            if pipe is not None and not pipe.closed:
                pipe.write(json.dumps([name, *chore]).encode() + b"\n")
                pipe.flush()

    def check(self) -> None:
        if self.closing.is_set():
            raise Cancelled

    def check_disk(self) -> None:
        """On a full disk every test fails, which must not be held against a mutant."""
        if hasattr(os, "statvfs"):
            disk = os.statvfs(self.path)
            if disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES:
                raise MregtestError(
                    f"the disk that holds {self.base} is full. Free some space or set TMPDIR, "
                    "then run again to resume."
                )

    def wait_for_lock(self, name: str) -> FileLock:
        while not (lock := FileLock.attempt(join(self.base, f"{name}.lock"))):
            self._pause()
        return lock

    def _pause(self) -> None:
        self.closing.wait(_LOCK_POLL_SECONDS)
        self.check()

    def trace_path(self, digest: str) -> Path:
        return Path(self.path, "traces", digest)

    def trace_lines(self, digest: str) -> Iterator[bytes]:
        with self.trace_path(digest).open("rb") as stream:
            yield from stream

    def store_trace(self, trace: bytes) -> str:
        digest = trace_hash(trace)
        if not self.trace_path(digest).exists():
            partial = Path(self.new_path())
            partial.write_bytes(trace)
            partial.replace(self.trace_path(digest))
        return digest
