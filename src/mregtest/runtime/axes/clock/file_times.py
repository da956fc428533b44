"""Virtual times for the files that are written during the run."""

import os
from contextlib import suppress
from os import fsdecode
from os.path import join
from typing import Any

from mregtest.runtime import audit, real
from mregtest.runtime.axes.clock.readings import Moment, Readings
from mregtest.runtime.axes.clock.timeline import SECOND
from mregtest.runtime.axes.context import AxisContext, imports_under_way
from mregtest.runtime.axes.dir_order import Listing
from mregtest.runtime.patching import Function, wrap

_WRITING = os.O_WRONLY | os.O_RDWR
# The kernel stamps files from a clock that lags by up to this.
_LAG_NS = 10_000_000
# So many of the last files written are looked at again before each move, as they may be open.
_WATCHED = 8
_TIMES = {"st_atime": 7, "st_mtime": 8, "st_ctime": 9, "st_birthtime": None}
_DirEntry = os.DirEntry


class FileTimes:
    """Real times are too coarse to order two writes, so writes are stamped as they are announced.

    A write that no audit event announces, as by another process, is stamped when first seen.
    """

    def __init__(self, context: AxisContext, readings: Readings) -> None:
        self._context = context
        self._readings = readings
        self._since = real.time_ns() - _LAG_NS
        self._announced: dict[Any, Moment] = {}
        self._watched: list[Any] = []
        self._stamps: dict[tuple[int, int], tuple[tuple[int, int], Moment]] = {}
        audit.listen("open", self._opening)
        for event in ("os.truncate", "os.utime"):
            audit.listen(event, lambda arguments: self._announce(arguments[0]))
        audit.listen("os.mkdir", self._making_folder)
        audit.listen("os.rename", lambda _: self._settle())
        for name in ("stat", "lstat", "fstat"):
            wrap(os, name, self._stat)
        wrap(os, "scandir", self._scandir)

    def begin(self) -> None:
        self._announced = {}
        self._watched = []
        self._stamps = {}

    def before_move(self) -> None:
        self._settle()
        for path in self._watched:
            with suppress(OSError, ValueError):
                self._stamp(real.stat(path))

    def virtual(self, found: os.stat_result) -> os.stat_result:
        if found.st_ctime_ns < self._since and found.st_mtime_ns < self._since:
            return found
        pace = self._readings.consult()
        if pace is None:
            return found
        self._settle()
        time = self._stamp(found).wall(pace)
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

    def _opening(self, arguments: tuple[Any, ...]) -> None:
        path, _, flags = arguments
        if flags & _WRITING and not isinstance(path, int):
            self._announce(path)

    def _making_folder(self, arguments: tuple[Any, ...]) -> None:
        try:
            real.stat(arguments[0])
        except (OSError, ValueError):
            self._announce(arguments[0])

    def _announce(self, path: Any) -> None:
        if self._context.is_outside() or (imports_under_way and "__pycache__" in str(path)):
            return
        with suppress(OSError, TypeError, ValueError):
            if not isinstance(path, int):
                path = join(real.getcwd(), fsdecode(path))
            self._announced[path] = self._readings.peek()
            self._readings.tick(self._readings.own)

    def _settle(self) -> None:
        announced, self._announced = self._announced, {}
        for path, moment in list(announced.items()):
            with suppress(OSError, ValueError):
                found = real.stat(path)
                self._stamps[found.st_dev, found.st_ino] = (_version(found), moment)
                if path not in self._watched:
                    self._watched = [*self._watched[1 - _WATCHED :], path]

    def _stamp(self, found: os.stat_result) -> Moment:
        key = (found.st_dev, found.st_ino)
        stamp = self._stamps.get(key)
        if stamp is None or stamp[0] != _version(found):
            stamp = self._stamps[key] = (_version(found), self._readings.peek())
        return stamp[1]

    def _stat(self, original: Function) -> Function:
        return lambda *args, **kwargs: self.virtual(original(*args, **kwargs))

    def _scandir(self, original: Function) -> Function:
        def scandir(path: Any = None) -> Listing:
            with original(path) as entries:
                return Listing([_Entry(entry, self) for entry in entries])

        return scandir


def _version(found: os.stat_result) -> tuple[int, int]:
    return found.st_mtime_ns, found.st_size


class _Entry:
    """An `os.DirEntry`, which cannot be subclassed, with virtual times."""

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
