"""Virtual times for the files that are written during the run."""

import os
from contextlib import suppress
from os import fsdecode
from os.path import join
from sys import _getframe
from typing import Any

from mregtest.runtime import audit, real
from mregtest.runtime.axes.clock.readings import Moment, Readings
from mregtest.runtime.axes.clock.timeline import SECOND
from mregtest.runtime.axes.context import AxisContext, imports_under_way
from mregtest.runtime.axes.dir_order import ScandirIterator
from mregtest.runtime.drivers.pytest.private_names import CAPTURE_MODULE
from mregtest.runtime.patching import Function, wrap

_WRITING = os.O_WRONLY | os.O_RDWR
# The kernel stamps files from a clock that lags by up to this.
_LAG_NS = 10_000_000
# This many of the last files written are checked again before time moves, as they may be open.
_WATCHED = 8
# Each time in a stat result, with the position of its whole seconds in the tuple.
_TIMES = {"st_atime": 7, "st_mtime": 8, "st_ctime": 9, "st_birthtime": None}
_DirEntry = os.DirEntry


class FileTimes:
    """Makes `os.stat` and its relatives show the virtual time at which a file was written.

    Real file times are too coarse to order two writes, so an audit event notes the moment of each.
    A write without such an event, as by another process, gets the moment when it is first seen.
    """

    def __init__(self, context: AxisContext, readings: Readings) -> None:
        self._context = context
        self._readings = readings
        self._is_loading = context.role == "scenario"
        self._since = real.time_ns() - _LAG_NS
        # The paths that audit events have named, until `_stamp_pending` finds their files.
        self._pending: dict[Any, Moment] = {}
        self._watched: list[Any] = []
        # (device, inode) -> the file's real time and size, and the moment when it got them.
        self._stamps: dict[tuple[int, int], tuple[tuple[int, int], Moment]] = {}
        audit.listen("open", self._on_open)
        for event in ("os.truncate", "os.utime"):
            audit.listen(event, lambda arguments: self._note_write(arguments[0]))
        audit.listen("os.mkdir", self._on_mkdir)
        audit.listen("os.rename", lambda _: self._stamp_pending())
        for name in ("stat", "lstat", "fstat"):
            wrap(os, name, self._wrap_stat)
        wrap(os, "scandir", self._wrap_scandir)

    def begin(self) -> None:
        self._is_loading = False
        self._pending = {}
        self._watched = []
        self._stamps = {}

    def before_move(self) -> None:
        """Stamp what has been written so far, before time moves on."""
        self._stamp_pending()
        for path in self._watched:
            with suppress(OSError, ValueError):
                self._stamp(real.stat(path))

    def virtual(self, found: os.stat_result) -> os.stat_result:
        """Return the stat result with virtual times in place of those that lie in the run."""
        if found.st_ctime_ns < self._since and found.st_mtime_ns < self._since:
            return found
        settings = self._readings.consult()
        if settings is None:
            return found
        self._stamp_pending()
        time = self._stamp(found).wall(settings)
        latest = real.time_ns() + 100 * _LAG_NS
        reduced: Any = found.__reduce__()
        items, named = list(reduced[1][0]), reduced[1][1]
        for name, position in _TIMES.items():
            # A time outside the run was set on purpose, or is the file's own from before.
            if self._since <= (named.get(name) or 0) * 1e9 <= latest:
                named[name] = time / SECOND
                if f"{name}_ns" in named:
                    named[f"{name}_ns"] = time * 1000
                if position is not None:
                    items[position] = time // SECOND
        return os.stat_result(items, named)

    def _on_open(self, arguments: tuple[Any, ...]) -> None:
        path, _, flags = arguments
        if flags & _WRITING and not isinstance(path, int):
            self._note_write(path)

    def _on_mkdir(self, arguments: tuple[Any, ...]) -> None:
        try:
            real.stat(arguments[0])
        except (OSError, ValueError):
            self._note_write(arguments[0])

    def _note_write(self, path: Any) -> None:
        """Note that a path or descriptor is about to be written. The file may not exist yet."""
        if self._context.is_exempt() or (imports_under_way and "__pycache__" in str(path)):
            return
        with suppress(OSError, TypeError, ValueError):
            if not isinstance(path, int):
                path = join(real.getcwd(), fsdecode(path))
            self._pending[path] = self._readings.peek()
            # What caches write while code loads differs from run to run, and must move no clock.
            if not (self._is_loading or imports_under_way):
                self._readings.tick(self._readings.own)

    def _stamp_pending(self) -> None:
        """Give each file that was about to be written the moment that was noted for it."""
        pending, self._pending = self._pending, {}
        for path, moment in list(pending.items()):
            with suppress(OSError, ValueError):
                found = real.stat(path)
                self._stamps[found.st_dev, found.st_ino] = (_version(found), moment)
                if path not in self._watched:
                    self._watched = [*self._watched[1 - _WATCHED :], path]

    def _stamp(self, found: os.stat_result) -> Moment:
        """Return the moment of the file's last write, which is now if it has changed unnoticed."""
        key = (found.st_dev, found.st_ino)
        stamp = self._stamps.get(key)
        if stamp is None or stamp[0] != _version(found):
            stamp = self._stamps[key] = (_version(found), self._readings.peek())
        return stamp[1]

    def _wrap_stat(self, original: Function) -> Function:
        def stat(*args: Any, **kwargs: Any) -> os.stat_result:
            found: os.stat_result = original(*args, **kwargs)
            # Every test would otherwise count as one that reads the clock.
            caller = _getframe().f_back
            is_capture = caller is not None and caller.f_globals.get("__name__") == CAPTURE_MODULE
            return found if is_capture else self.virtual(found)

        return stat

    def _wrap_scandir(self, original: Function) -> Function:
        def scandir(path: Any = None) -> ScandirIterator:
            with original(path) as entries:
                return ScandirIterator([_VirtualDirEntry(entry, self) for entry in entries])

        return scandir


def _version(found: os.stat_result) -> tuple[int, int]:
    return found.st_mtime_ns, found.st_size


class _VirtualDirEntry:
    """A proxy for an `os.DirEntry` that has virtual times. That class cannot be subclassed."""

    __slots__ = ("_entry", "_times", "is_dir", "name", "path")

    def __init__(self, entry: Any, times: FileTimes) -> None:
        self._entry = entry
        self._times = times
        self.name, self.path, self.is_dir = entry.name, entry.path, entry.is_dir

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _DirEntry

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return repr(self._entry)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self._times.virtual(self._entry.stat(follow_symlinks=follow_symlinks))
