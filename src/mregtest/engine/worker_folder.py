"""The files that one worker shares with the controller."""

import os
import threading
from contextlib import ExitStack, suppress
from os.path import join
from pathlib import Path
from typing import NamedTuple, Self

from mregtest.engine.folders import remove
from mregtest.worker.protocol import REQUEST_FILE, STATUS_FILE
from mregtest.worlds import native

_LOG_TAIL_BYTES = 100_000
_LOG_TAIL_CHARACTERS = 3000
_LOG_LINE_CHARACTERS = 500


class WorkerStatus(NamedTuple):
    """What a worker is doing, as it last wrote to its status file."""

    pid: int | None  # Of the process that serves the request. None before that has begun.
    position: int  # Of the running call. -1 is loading.
    seconds: float  # The time limit of that call. 0 if it has none of its own.

    @classmethod
    def parse(cls, line: bytes) -> "WorkerStatus":
        try:
            pid, position, seconds = line.split()
            return cls(int(pid), int(position), float(seconds))
        except ValueError:
            return cls(None, -1, 0.0)


def running_pid(worker_dir: str) -> int | None:
    """Return the process that is serving a worker's request, if there is one."""
    with suppress(OSError):
        return WorkerStatus.parse(Path(worker_dir, STATUS_FILE).read_bytes()).pid
    return None


class WorkerFolder:
    """A worker's own folder, which exists until the `with` block ends.

    Its files stay open, since opening them for each request would cost as much as a small test.
    """

    def __init__(self, path: str, unicode_tables: str) -> None:
        """`unicode_tables` is the folder in which all workers keep those of Hypothesis."""
        self.path = path
        self._status_lock = threading.Lock()
        with ExitStack() as stack:
            os.makedirs(join(path, "hypothesis"))
            stack.callback(remove, path)
            # The tables take seconds to build. Hypothesis's saved examples must not be shared.
            os.makedirs(unicode_tables, exist_ok=True)
            with suppress(OSError):
                os.symlink(unicode_tables, join(path, "hypothesis", "unicode_data"))
            modes = {STATUS_FILE: "w+b", "log": "a+b", "journal": "a+b"}
            modes |= dict.fromkeys((REQUEST_FILE, native.STATE_FILE), "w+b")
            self._status, self.log, self._journal, self._request, self._native = (
                stack.enter_context(open(join(path, name), mode, buffering=0))
                for name, mode in modes.items()
            )
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def write_request(self, request: bytes) -> None:
        self._request.seek(0)
        self._request.truncate(self._request.write(request))

    def write_native_state(self, content: bytes) -> None:
        self._native.write(content)

    @property
    def must_restart(self) -> bool:
        """Whether the preloaded library has refused a connection that would leave the machine."""
        self._native.seek(0)
        return native.must_restart(self._native.read())

    def status(self) -> WorkerStatus:
        """Return what the worker is doing now. Any thread may call this."""
        with self._status_lock:
            self._status.seek(0)
            return WorkerStatus.parse(self._status.read())

    def log_tail(self) -> str:
        """Return the end of what the worker has printed, where no long line hides the others."""
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        lines = bytes(self.log.read()).decode(errors="replace").splitlines()
        shortened = "\n".join(line[:_LOG_LINE_CHARACTERS] for line in lines)
        return shortened[-_LOG_TAIL_CHARACTERS:].strip()

    def note_sharing(self) -> None:
        """Tell the worker that its call has changed a shared file or used a server."""
        self._journal.write(b"shared \n")

    @property
    def has_journal_entries(self) -> bool:
        """Whether anything but the worker itself has reported, such as a process it started."""
        return bool(self._journal.seek(0, os.SEEK_END) > 0)

    def reset(self) -> None:
        """Remove what the last request left, so that the next cannot see it."""
        remove(join(self.path, "hypothesis", "examples"))
        for file in (self._status, self.log, self._journal):
            file.truncate(0)
