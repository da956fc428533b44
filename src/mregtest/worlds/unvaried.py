"""Notes when the user's code draws on an axis in a way that the world cannot vary."""

import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from mregtest.interpreter import audit_hook
from mregtest.interpreter.patching import Function, after_import, wrap
from mregtest.worlds.axis_context import imports_under_way
from mregtest.worlds.installed_world import InstalledWorld
from mregtest.worlds.native import Field
from mregtest.worlds.world import AXES_OF_OTHER_PROGRAMS

_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.spawn")
_DEVICES = ("/dev/urandom", "/dev/random")
_UUID_FILE = "/proc/sys/kernel/random/uuid"
_PRELOADED_FUNCTIONS = frozenset(
    {"time", "gettimeofday", "clock_gettime", "getrandom", "getentropy", "readdir", "readdir64"}
)
_C_FUNCTIONS = {
    **dict.fromkeys(("time", "clock", "gettimeofday", "clock_gettime"), "clock"),
    **dict.fromkeys(("getrandom", "getentropy", "arc4random"), "entropy"),
    **dict.fromkeys(("readdir", "readdir64", "scandir"), "dir-order"),
    **dict.fromkeys(("getpid", "gethostname", "uname", "get_nprocs"), "host"),
}
_SQL = {
    "clock": r"'now'|\bcurrent_(time|date|timestamp)\b|\b(unixepoch|date|time|datetime)\(\)",
    "entropy": r"\brandom(blob)?\s*\(",
}


class UnvariedUses:
    """The axes that the running call has used out of the world's reach."""

    def __init__(self, world: InstalledWorld) -> None:
        self._world = world
        self._is_exempt = world.is_exempt
        self._native = world.native
        self.on_use: Callable[[str], None] | None = None
        self.begin()
        world.watch_unvaried(self.note)
        # The preloaded library counts programs itself, wherever they are started.
        for event in () if self._native.is_loaded else _PROGRAM_EVENTS:
            audit_hook.listen(event, self._on_program)
        audit_hook.listen("open", self._on_open)
        audit_hook.listen("ctypes.dlsym", self._on_lookup)
        after_import("ssl", lambda ssl: wrap(ssl, "RAND_bytes", partial(self._noting, "entropy")))
        after_import("_sqlite3", self._on_sqlite)

    def begin(self) -> None:
        self._axes: set[str] = set()
        self._programs = 0

    def note(self, axis: str | None) -> None:
        if axis is not None and not imports_under_way and not self._is_exempt():
            self._axes.add(axis)
            if self.on_use is not None:
                self.on_use(axis)

    def axes(self, joined: int) -> list[str]:
        """Return the axes, given how many of the call's processes have joined the world."""
        programs = self._programs + self._native.unjoined_programs
        out_of_reach = AXES_OF_OTHER_PROGRAMS if programs > joined else ()
        return sorted(self._axes.union(out_of_reach, self._native.axes(Field.UNVARIED)))

    def _on_program(self, arguments: tuple[Any, ...]) -> None:
        if imports_under_way or self._is_exempt():
            return
        self._programs += 1
        # A child reports at once, and so cannot wait to see whether its own child joins.
        if self.on_use is not None and "python" not in str(arguments[0]):
            for axis in AXES_OF_OTHER_PROGRAMS:
                self.on_use(axis)

    def _on_open(self, arguments: tuple[Any, ...]) -> None:
        path = arguments[0] if type(arguments[0]) is str else ""
        if path in _DEVICES and self._native.is_loaded:
            self._native.note_python_device()
        elif path in _DEVICES or path == _UUID_FILE:
            self.note("entropy")

    def _on_lookup(self, arguments: tuple[Any, ...]) -> None:
        if not (self._native.is_loaded and arguments[1] in _PRELOADED_FUNCTIONS):
            self.note(_C_FUNCTIONS.get(arguments[1]))

    def _noting(self, axis: str, usual: Function) -> Function:
        def call(*arguments: Any) -> Any:
            self.note(axis)
            return usual(*arguments)

        return call

    def _on_sqlite(self, module: Any) -> None:
        # The preloaded library cannot tell an SQLite that is part of the interpreter from Python.
        if not self._native.is_loaded or module.__name__ in sys.builtin_module_names:
            self._world.watch_sql(self._on_statement)

    def _on_statement(self, sql: str) -> None:
        for axis, pattern in _SQL.items():
            if axis not in self._axes and re.search(pattern, sql, re.IGNORECASE):
                self.note(axis)
