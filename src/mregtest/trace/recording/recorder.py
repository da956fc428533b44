"""Collects the events of one call into a stored trace."""

from os import F_OK, remove, rename
from os.path import join
from typing import BinaryIO

from mregtest.interpreter import real
from mregtest.trace.lines import TraceHasher, trace_hash
from mregtest.trace.secrets.scrubbing import scrub_events
from mregtest.trace.secrets.variables import ENVIRONMENT

_HELD_IN_MEMORY = 1 << 20


def _exists(path: str) -> bool:
    """Return True if there is such a file. `os.path.exists` would count as a use of the clock."""
    return real.access(path, F_OK)


class Recording:
    """Stores a trace under its hash, and writes it to disk in parts as it grows.

    Secrets are taken out of many events at once, which costs far less than one by one.
    """

    def __init__(self, workspace: str) -> None:
        self._folder = join(workspace, "traces")
        self._hasher = TraceHasher()
        self._pending = bytearray()
        self._partial_file: BinaryIO | None = None
        self._owner = real.getpid()

    def add(self, line: bytes) -> None:
        """Add an event. Only the process that began the trace writes, never a fork of it."""
        self._pending += line
        if len(self._pending) > _HELD_IN_MEMORY and real.getpid() == self._owner:
            self._write()

    def _write(self) -> BinaryIO:
        if self._partial_file is None:
            self._partial_file = real.open(join(self._folder, f"partial-{self._owner}"), "wb")
        events = scrub_events(bytes(self._pending), ENVIRONMENT)
        self._hasher.update(events)
        self._partial_file.write(events)
        self._partial_file.flush()
        self._pending.clear()
        return self._partial_file

    def discard(self) -> None:
        """Forget the events so far."""
        self._hasher = TraceHasher()
        self._pending.clear()
        if self._partial_file is not None:
            self._partial_file.seek(0)
            self._partial_file.truncate()

    def close(self) -> str:
        """Store the trace, and return its hash."""
        if self._partial_file is None:
            # An equal trace that is stored already has been searched for secrets.
            digest = trace_hash(bytes(self._pending))
            if _exists(join(self._folder, digest)):
                return digest
        partial_file = self._write()
        partial_file.close()
        digest = self._hasher.hexdigest()
        try:
            rename(partial_file.name, join(self._folder, digest))
        except FileExistsError:  # Windows keeps the equal trace, which may be open.
            remove(partial_file.name)
        return digest
