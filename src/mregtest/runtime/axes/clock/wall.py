"""Wall time through time-machine, which reaches `datetime` and names imported earlier."""

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from mregtest.runtime.axes.clock import escape_hatch
from mregtest.runtime.patching import after_import

# time-machine imports these if it can, and they take longer than all the rest of a world.
_OPTIONAL = ("pytest", "dateutil.parser")
# It only tests values against these classes, so any class will do until their modules are loaded.
_COMPARED_WITH = {"unittest": "TestCase", "zoneinfo": "ZoneInfo"}


def install(time_ns: Callable[[], int]) -> None:
    """Make every read of wall time call `time_ns`."""
    blocked = dict.fromkeys(_OPTIONAL)
    hollow = {it: SimpleNamespace(**{cls: type(cls, (), {})}) for it, cls in _COMPARED_WITH.items()}
    try:
        module = _import_with({**blocked, **hollow})
    except ImportError:  # Some releases want more from them.
        module = _import_with(blocked)
    for name, cls in _COMPARED_WITH.items():
        after_import(name, partial(_hand_over, module, cls))
    module.travel(0, tick=False).start().time_ns = time_ns
    # The user's own travels then tick with the world, virtual sleeps included.
    module._time_machine.original_time_ns = time_ns
    escape_hatch.install(module, time_ns)
    _make_whole(module)
    if not module.HAVE_PYTEST:
        after_import("pytest", lambda _: _add_pytest_plugin(module))


def _import_with(stand_ins: Mapping[str, Any]) -> Any:
    absent = {name: it for name, it in stand_ins.items() if name not in sys.modules}
    sys.modules.update(absent)
    try:
        return importlib.import_module("time_machine")
    finally:
        for name in absent:
            del sys.modules[name]


def _hand_over(module: Any, name: str, owner: Any) -> None:
    setattr(module, name, getattr(owner, name))


def _make_whole(module: Any) -> None:
    # pytest warns of a plugin that was imported before it could be rewritten, unless it says this.
    module.__doc__ = "PYTEST_DONT_REWRITE"
    if not module.HAVE_DATEUTIL and find_spec("dateutil"):
        module.HAVE_DATEUTIL = True
        module.parse_datetime = lambda text: importlib.import_module("dateutil.parser").parse(text)


def _add_pytest_plugin(module: Any) -> None:
    """Run the module again, now that it can define its fixture, and keep all it had before."""
    before = dict(vars(module))
    importlib.reload(module)
    compared_with = {name: vars(module)[name] for name in _COMPARED_WITH.values()}
    vars(module).update(before, **compared_with, HAVE_PYTEST=True)
