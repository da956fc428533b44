"""Tells at no cost that a tree has not changed, where the system can."""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress

# inotify's events for a write, a change of mode or time, a move, a creation and a removal.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200


class Watch:
    """Linux's inotify, read without a thread: an event is queued before its call returns."""

    def __init__(self) -> None:
        self._descriptor = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def add(self, folders: Iterable[str]) -> None:
        for folder in map(os.fsencode, folders):
            if self._descriptor < 0:
                return
            if self._libc.inotify_add_watch(self._descriptor, folder, _CHANGES) < 0:
                self.close()  # The system's limit on watches is reached.

    def may_have_changed(self) -> bool:
        """Return False if nothing has happened in the folders since the last call."""
        has_events = self._descriptor < 0
        with suppress(BlockingIOError):
            while self._descriptor >= 0 and os.read(self._descriptor, 1 << 16):
                has_events = True
        return has_events

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
