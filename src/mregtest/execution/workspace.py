"""The temporary files and the processes of one command. None outlives it."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os.path import join
from pathlib import Path
from typing import Self

from blake3 import blake3

from mregtest.execution import janitor
from mregtest.execution.locks import FileLock
from mregtest.execution.watchdog import Watchdog
from mregtest.model.errors import MregtestError, UsageError
from mregtest.model.trace import trace_hash
from mregtest.runtime.children import SITECUSTOMIZE

_LOCK_POLL_SECONDS = 0.005
_LEAST_FREE_BYTES = 1 << 20


class Cancelled(Exception):
    """The command is ending, so what happened to a worker says nothing about the user's code."""


def _private_folder() -> str:
    """The same for every command of this user, so that a world's paths can be had again."""
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = join(os.path.realpath(tempfile.gettempdir()), f"mregtest-{user or 0}")
    os.makedirs(folder, 0o700, exist_ok=True)
    if user is not None and os.lstat(folder).st_uid != user:
        raise UsageError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    return folder


class Workspace:
    def __init__(self) -> None:
        self.base = _private_folder()
        self.path = tempfile.mkdtemp(prefix="run-", dir=self.base)
        self.closing = threading.Event()
        self.watchdog = Watchdog()
        self._numbers = itertools.count()
        self._telling = threading.Lock()
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for name in ("traces", "code", "desks", "startup"):
            os.mkdir(join(self.path, name))
        Path(self.path, "startup", "sitecustomize.py").write_text(SITECUSTOMIZE, encoding="utf-8")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.watchdog.stop()
        with self._telling, suppress(OSError):
            assert self._janitor.stdin is not None
            self._janitor.stdin.close()
        self._janitor.wait()

    def new_path(self, folder: str = "") -> str:
        # Of one length, so that no worker's heap differs from another's.
        return join(self.path, folder, f"{next(self._numbers):07}")

    def tell_janitor(self, name: str, *chore: object) -> None:
        """What to undo if we die. With no chore, that it is done."""
        with self._telling:
            pipe = self._janitor.stdin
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
            self.closing.wait(_LOCK_POLL_SECONDS)
            self.check()
        return lock

    @contextmanager
    def alone_in(self, root: Path) -> Iterator[None]:
        """For runs that write to the project, and would otherwise see each other's files."""
        lock = self.wait_for_lock(blake3(os.fsencode(root)).hexdigest(8))
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def restoring(self, paths: tuple[str, ...]) -> Iterator[None]:
        """Whatever happens to these files and folders inside the block is undone."""
        copies = {self.new_path(): path for path in paths}
        for copy, path in copies.items():
            janitor.mirror(path, copy)
            self.tell_janitor(copy, "mirror", copy, path)
        try:
            yield
        finally:
            for copy, path in copies.items():
                janitor.mirror(copy, path)
                self.tell_janitor(copy)
                janitor.remove(copy)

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
