"""Fingerprints of what a module keeps between calls."""

import itertools
import random
from collections import deque
from contextvars import ContextVar
from threading import local
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

from mregtest.interpreter import cpython_names
from mregtest.trace.encoding.raw import SCALARS, namespace, own_dictionary
from mregtest.trace.state.parts import items_of

_CACHE_WRAPPER = cpython_names.lookup("functools:_lru_cache_wrapper")
_CONTAINERS = (dict, list, tuple, deque, set, frozenset)
_CODE = frozenset(
    {ModuleType, BuiltinFunctionType, MethodType, property, classmethod, staticmethod}
)


def module_state(names: dict[str, Any], *, depth: int, width: int) -> dict[str, object]:
    """Return a fingerprint of each global and class attribute of a module, by name.

    It takes in the defaults and closures of functions. It looks `depth` levels into a value, and at
    `width` items of a container. None of the user's code runs.
    """
    state: dict[str, object] = {}
    module = names.get("__name__")
    pending = [("", names)]
    for prefix, scope in pending:
        for name, value in tuple(scope.items()):
            kind = type(value)
            if kind in _CODE or type(name) is not str or name[:2] == "__" == name[-2:]:
                continue
            if issubclass(kind, type):
                own = dict(namespace(value))
                if not prefix and own.get("__module__") == module:
                    pending.append((f"{name}.", own))
            elif kind is not FunctionType or value.__globals__ is names or value.__closure__:
                state[prefix + name] = _fingerprint(value, depth, width)
    return state


def _fingerprint(value: Any, depth: int, width: int) -> object:
    """Return a value that compares unequal to an earlier one if this value has changed."""
    kind = type(value)
    if kind is float or kind is complex or kind is itertools.count:
        return repr(value)
    if kind in SCALARS:
        return value
    if kind is _CACHE_WRAPPER:
        return value.cache_info().currsize
    if kind is CellType:
        depth += 1  # A variable of a closure lies no deeper than its function's other parts.
    if depth < 0 or kind in _CODE or issubclass(kind, type | local | ContextVar):
        return kind
    if issubclass(kind, random.Random):
        return hash(random.Random.getstate(value))
    if issubclass(kind, bytearray):
        return bytearray.copy(value)
    parts = [part for _, part in items_of(value, width)]
    base: Any = next((cls for cls in _CONTAINERS if issubclass(kind, cls)), None)
    # Slots are left out, since a class such as `Path` fills them when it is only read.
    parts += [base.__len__(value)] if base else (own_dictionary(value) or {}).values()
    return [_fingerprint(part, depth - 1, width) for part in parts]
