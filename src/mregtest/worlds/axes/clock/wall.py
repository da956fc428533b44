"""Replaces wall time through time-machine, which reaches `datetime` and names imported earlier."""

import importlib
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from mregtest.interpreter.patching import after_import, assign
from mregtest.worlds.axes.clock import escape_hatch

# time-machine imports these if it can, and they take longer than all the rest of a world.
_SLOW_OPTIONAL_IMPORTS = ("pytest", "dateutil.parser")


def install(time_ns: Callable[[], int]) -> None:
    """Make every read of wall time call `time_ns`."""
    time_machine = _import_time_machine()
    assign(time_machine.travel(0, tick=False).start(), "time_ns", time_ns)
    # The user's own travels then tick with the world, virtual sleeps included.
    assign(time_machine._time_machine, "original_time_ns", time_ns)
    escape_hatch.install(time_machine, time_ns)
    # pytest warns of a plugin that was imported before it could be rewritten, unless it says this.
    assign(time_machine, "__doc__", "PYTEST_DONT_REWRITE")
    if not time_machine.HAVE_DATEUTIL and find_spec("dateutil"):
        assign(time_machine, "HAVE_DATEUTIL", True)
        assign(time_machine, "parse_datetime", _parse_datetime)
    if not time_machine.HAVE_PYTEST:
        after_import("pytest", lambda pytest: _add_pytest_plugin(time_machine))


def _import_time_machine() -> Any:
    """Import time-machine without its slow optional imports. `install` adds them on demand."""
    blocked = [name for name in _SLOW_OPTIONAL_IMPORTS if name not in sys.modules]
    # None in `sys.modules` makes an import raise ImportError.
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        return importlib.import_module("time_machine")
    finally:
        for name in blocked:
            del sys.modules[name]


def _parse_datetime(text: str) -> Any:
    return importlib.import_module("dateutil.parser").parse(text)


def _add_pytest_plugin(time_machine: Any) -> None:
    """Run the module again, now that it can define its fixture, and keep all it had before."""
    before = dict(vars(time_machine))
    importlib.reload(time_machine)
    vars(time_machine).update(before, HAVE_PYTEST=True)
