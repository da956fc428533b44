"""Virtual times for the project's files, and for those that are written during the run."""

import os
import sys
from contextlib import suppress
from os import fsdecode
from os.path import join
from sys import _getframe
from typing import Any

from mregtest.interpreter import audit_hook, real
from mregtest.interpreter.patching import Function, wrap
from mregtest.interpreter.pytest_names import CAPTURE_MODULE
from mregtest.worlds.axes.clock.readings import Moment, Readings
from mregtest.worlds.axes.clock.timeline import SECOND
from mregtest.worlds.axes.dir_order import ScandirIterator
from mregtest.worlds.axis_context import AxisContext, imports_under_way

_WRITING = os.O_WRONLY | os.O_RDWR
_LAG_NS = real.FILE_CLOCK_LAG_NS
# A file from before 2001 has a time that a build has fixed, and an earlier one may fit no archive.
_EARLIEST_AGED_NS = 10**18
_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
# This many of the last files written are checked again before time moves, as they may be open.
_WATCHED = 8
# Each time in a stat result, with the position of its whole seconds in the tuple.
_TIMES = {"st_atime": 7, "st_mtime": 8, "st_ctime": 9, "st_birthtime": None}
_DirEntry = os.DirEntry


class FileTimes:
    """Makes `os.stat` and its relatives show the virtual time at which a file was written.

    Real file times are too coarse to order two writes, so an audit event notes the moment of each.
    Another program's write gets the moment of the next move of time or write of this process.
    Any other, as by a C library, gets the moment when it is first seen.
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
        self._has_started_a_program = False
        self._marks: list[tuple[int, Moment]] = []  # Real times after programs, with their moments.
        for event in _PROGRAM_EVENTS:
            audit_hook.listen(event, self._on_program)
        audit_hook.listen("open", self._on_open)
        for event in ("os.truncate", "os.utime"):
            audit_hook.listen(event, lambda arguments: self._note_write(arguments[0]))
        audit_hook.listen("os.mkdir", self._on_mkdir)
        audit_hook.listen("os.rename", lambda _: self._stamp_pending())
        audit_hook.listen("_winapi.CopyFile2", self._on_copy)
        for name in ("stat", "lstat", "fstat"):
            wrap(os, name, self._wrap_stat)
        wrap(os, "scandir", self._wrap_scandir)

    def begin(self) -> None:
        self._is_loading = False
        self._pending = {}
        self._watched = []
        self._stamps = {}
        self._marks = []
        self._has_started_a_program = False

    def before_move(self) -> None:
        """Stamp what has been written so far, before time moves on."""
        self._mark_writes_of_programs()
        self._stamp_pending()
        for path in self._watched:
            with suppress(OSError, ValueError):
                self._stamp(real.stat(path))

    def virtual(self, found: os.stat_result) -> os.stat_result:
        """Return the stat result with virtual times in place of those that lie in the run."""
        copying = self._context.native.copying_time
        if found.st_ctime_ns in copying and _EARLIEST_AGED_NS < found.st_mtime_ns < copying.start:
            return self._aged(found)
        if found.st_ctime_ns < self._since and found.st_mtime_ns < self._since:
            if self._context.role == "child" and found.st_mtime_ns >= copying.stop:
                self._context.native.note_mixed_clocks()  # Only its writer knows its moment.
            return found
        settings = self._readings.consult()
        if settings is None:
            return found
        self._stamp_pending()
        time = self._stamp(found).wall(settings)
        latest = real.time_ns() + 100 * _LAG_NS
        # A time outside the run was set on purpose, or is the file's own from before.
        names = [name for name in _TIMES if self._since <= getattr(found, name, 0) * 1e9 <= latest]
        return _with_times(found, dict.fromkeys(names, time * 1000))

    def _aged(self, found: os.stat_result) -> os.stat_result:
        """Return the status of one of the project's files, which a checkout gives any time."""
        if self._context.is_exempt():
            return found
        # Nearly all who ask want no time, so only `explain` counts this as a use of the clock.
        settings = self._readings.consult() if self._context.observer else self._readings.own
        if not settings or not settings.file_age:
            return found
        return _with_times(found, {"st_mtime": found.st_mtime_ns - settings.file_age * 1000})

    def _on_program(self, arguments: tuple[Any, ...]) -> None:
        self._has_started_a_program = True

    def _mark_writes_of_programs(self) -> None:
        """Note the present moment for all that programs have written so far."""
        if self._has_started_a_program:
            self._has_started_a_program = False
            self._marks.append((real.time_ns(), self._readings.peek()))
            real.sleep(_LAG_NS / 1e9)  # No later write can then get a stamp before the mark.

    def _on_open(self, arguments: tuple[Any, ...]) -> None:
        path, _, flags = arguments
        if flags & _WRITING and not isinstance(path, int):
            self._note_write(path)

    def _on_mkdir(self, arguments: tuple[Any, ...]) -> None:
        try:
            real.stat(arguments[0])
        except (OSError, ValueError):
            self._note_write(arguments[0])

    def _on_copy(self, arguments: tuple[Any, ...]) -> None:
        """Give a copy the moment of its source, as Windows gives it the real time."""
        self._stamp_pending()
        with suppress(OSError):
            moment = self._stamp(real.stat(arguments[0]))
            self._pending[join(real.getcwd(), arguments[1])] = moment

    def _note_write(self, path: Any) -> None:
        """Note that a path or descriptor is about to be written. The file may not exist yet."""
        if self._context.is_exempt() or (imports_under_way and "__pycache__" in str(path)):
            return
        self._mark_writes_of_programs()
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
        """Return the moment of the file's last write."""
        key = (found.st_dev, found.st_ino)
        stamp = self._stamps.get(key)
        if stamp is None or stamp[0] != _version(found):
            later = (moment for mark, moment in self._marks if found.st_ctime_ns <= mark)
            stamp = self._stamps[key] = (_version(found), next(later, self._readings.peek()))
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


def _with_times(found: os.stat_result, times: dict[str, int]) -> os.stat_result:
    """Return the status with other times, which are given by name in nanoseconds."""
    reduced: Any = found.__reduce__()
    items, named = list(reduced[1][0]), reduced[1][1]
    for name, time in times.items():
        named[name] = time // 1000 / SECOND
        if f"{name}_ns" in named:
            named[f"{name}_ns"] = time
        if (position := _TIMES[name]) is not None:
            items[position] = time // 10**9
    return os.stat_result(items, named)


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
        if sys.platform == "win32":  # There an entry's own status has no inode.
            return self._times.virtual(real.stat(self.path, follow_symlinks=follow_symlinks))
        return self._times.virtual(self._entry.stat(follow_symlinks=follow_symlinks))
