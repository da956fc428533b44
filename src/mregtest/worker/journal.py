"""The journal: a file in which processes that the user's code starts report to the worker.

An entry is a line with a kind and a text. It is written at once, since its process may end without
warning.
"""

import os
from collections.abc import Iterator
from os import O_APPEND, O_RDONLY, O_WRONLY, close, read, write
from os import open as open_descriptor
from os.path import join

from mregtest.interpreter.builtin_namespace import set_helpers

_BINARY = getattr(os, "O_BINARY", 0)


class JournalWriter:
    """Appends entries to the journal. Once one exists, the probes of this process write to it."""

    def __init__(self, worker_dir: str) -> None:
        self._path = join(worker_dir, "journal")
        self._written: set[str] = set()
        self._hits: set[str] = set()
        set_helpers({"hit": self._hit})

    def _hit(self, probe: str) -> None:
        if probe not in self._hits:
            self._hits.add(probe)
            self.add("hit", probe)

    def add(self, kind: str, text: str = "") -> None:
        """Append an entry, unless this process has written the same one before."""
        line = f"{kind} {text}"
        if line in self._written or "\n" in line:
            return
        self._written.add(line)
        # The file is opened each time, since daemons and pools close descriptors of others.
        try:
            descriptor = open_descriptor(self._path, O_WRONLY | O_APPEND | _BINARY)
        except OSError:
            return
        write(descriptor, line.encode(errors="surrogateescape") + b"\n")
        close(descriptor)


class JournalReader:
    """Reads the journal as it grows."""

    def __init__(self, worker_dir: str) -> None:
        self._descriptor = open_descriptor(join(worker_dir, "journal"), O_RDONLY | _BINARY)
        self._unfinished = b""

    def new_entries(self) -> Iterator[tuple[str, str]]:
        """Yield the kind and text of each entry that was completed since the last call."""
        while chunk := read(self._descriptor, 1 << 14):
            *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
            for line in lines:
                kind, _, text = line.decode(errors="surrogateescape").partition(" ")
                yield kind, text
