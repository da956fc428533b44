"""Notes when the user's code draws on an axis in a way that the world cannot vary."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from mregtest.model.world import AXES_OF_OTHER_PROGRAMS
from mregtest.runtime import audit
from mregtest.runtime.axes.context import imports_under_way
from mregtest.runtime.patching import Function, after_import, wrap

_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.spawn")
_DEVICES = ("/dev/urandom", "/dev/random", "/proc/sys/kernel/random/uuid")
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
    """The axes that the running step has used out of the world's reach."""

    def __init__(self, is_exempt: Callable[[], bool]) -> None:
        self._is_exempt = is_exempt
        self.on_use: Callable[[str], None] | None = None
        self.begin()
        for event in _PROGRAM_EVENTS:
            audit.listen(event, self._on_program)
        audit.listen("open", self._on_open)
        audit.listen("ctypes.dlsym", lambda found: self.note(_C_FUNCTIONS.get(found[1])))
        after_import("ssl", lambda ssl: wrap(ssl, "RAND_bytes", partial(self._noting, "entropy")))
        after_import("sqlite3.dbapi2", lambda module: wrap(module, "connect", self._wrap_connect))

    def begin(self) -> None:
        self._axes: set[str] = set()
        self._programs = 0

    def note(self, axis: str | None) -> None:
        if axis is not None and not imports_under_way and not self._is_exempt():
            self._axes.add(axis)
            if self.on_use is not None:
                self.on_use(axis)

    def axes(self, joined: int) -> list[str]:
        """Return the axes, given how many of the step's processes have joined the world."""
        return sorted(self._axes.union(AXES_OF_OTHER_PROGRAMS if self._programs > joined else ()))

    def _on_program(self, arguments: tuple[Any, ...]) -> None:
        if imports_under_way or self._is_exempt():
            return
        self._programs += 1
        # A child reports at once, and so cannot wait to see whether its own child joins.
        if self.on_use is not None and "python" not in str(arguments[0]):
            for axis in AXES_OF_OTHER_PROGRAMS:
                self.on_use(axis)

    def _on_open(self, arguments: tuple[Any, ...]) -> None:
        if type(arguments[0]) is str and arguments[0] in _DEVICES:
            self.note("entropy")

    def _noting(self, axis: str, usual: Function) -> Function:
        def call(*arguments: Any) -> Any:
            self.note(axis)
            return usual(*arguments)

        return call

    def _wrap_connect(self, usual: Function) -> Function:
        def on_statement(sql: str) -> None:
            for axis, pattern in _SQL.items():
                if axis not in self._axes and re.search(pattern, sql, re.IGNORECASE):
                    self.note(axis)

        def connect(*arguments: Any, **options: Any) -> Any:
            connection = usual(*arguments, **options)
            connection.set_trace_callback(on_statement)
            return connection

        return connect
