"""The only module that writes to `builtins`.

Rewritten code calls helpers, such as `__mreg_hit__`. It finds them among the builtins, so that
the user's modules get no new global. A helper is looked up at each call and can be replaced at
any time. The few functions of Python's own that mregtest replaces also pass through here.
"""

import builtins
from collections.abc import Callable, Mapping
from typing import Any

from mregtest.interpreter.patching import AttributePatch, Function, assign, wrap

_NAMESPACE = vars(builtins)
_PREFIX = "__mreg_"


def helper_name(helper: str) -> str:
    """Return the name by which rewritten code calls a helper."""
    return f"{_PREFIX}{helper}__"


_HIT = helper_name("hit")


def set_helpers(helpers: Mapping[str, Function]) -> None:
    """Install or replace helpers, given by their short names, such as "hit"."""
    for helper, function in helpers.items():
        _NAMESPACE[helper_name(helper)] = function


def installed_helpers() -> dict[str, Function]:
    """Return every helper under the name by which rewritten code calls it."""
    return {name: value for name, value in _NAMESPACE.items() if name.startswith(_PREFIX)}


def hit(probe: str) -> None:
    """Report that a probe was reached, as rewritten code does."""
    _NAMESPACE[_HIT](probe)


def assign_builtin(name: str, function: Function) -> AttributePatch:
    """Put `function` in the place of one of Python's built-in functions."""
    return assign(builtins, name, function)


def wrap_builtin(name: str, wrapper: Callable[[Any], Function]) -> AttributePatch:
    """Replace one of Python's built-in functions by `wrapper(original)`."""
    return wrap(builtins, name, wrapper)
