"""Wall time through time-machine, which reaches `datetime` and names imported earlier."""

import importlib
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from mregtest.runtime.patching import after_import

# time-machine imports these if it can, and they take longer than all the rest of a world.
_OPTIONAL = ("pytest", "dateutil.parser")


def install(time_ns: Callable[[], int]) -> None:
    """Make every read of wall time call `time_ns`."""
    blocked = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        module: Any = importlib.import_module("time_machine")
    finally:
        for name in blocked:
            del sys.modules[name]
    module.travel(0, tick=False).start().time_ns = time_ns
    # The user's own travels then tick with the world, virtual sleeps included.
    module._time_machine.original_time_ns = time_ns
    _make_whole(module)
    if not module.HAVE_PYTEST:
        after_import("pytest", lambda _: _add_pytest_plugin(module))


def _make_whole(module: Any) -> None:
    # pytest warns of a plugin that was imported before it could be rewritten, unless it says this.
    module.__doc__ = "PYTEST_DONT_REWRITE"
    module.escape_hatch.is_travelling = lambda: len(module.traveller_stack) > 1
    if not module.HAVE_DATEUTIL and find_spec("dateutil"):
        module.HAVE_DATEUTIL = True
        module.parse_datetime = lambda text: importlib.import_module("dateutil.parser").parse(text)


def _add_pytest_plugin(module: Any) -> None:
    """Run the module again, now that it can define its fixture, and keep all it had before."""
    before = dict(vars(module))
    importlib.reload(module)
    vars(module).update(before, HAVE_PYTEST=True)
