"""Fingerprints of what a module keeps between calls."""

import itertools
import random
from collections import deque
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from mregtest.interpreter import cpython_names
from mregtest.trace.encoding.raw import SCALARS, namespace
from mregtest.trace.state.parts import parts_of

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
    if kind in (float, complex, itertools.count):
        return repr(value)
    if kind in SCALARS:
        return value
    if kind is _CACHE_WRAPPER:
        return value.cache_info().currsize
    if depth < 0 or kind in _CODE or issubclass(kind, type):
        return kind
    if issubclass(kind, random.Random):
        return hash(random.Random.getstate(value))
    if kind is bytearray:
        return bytes(value)
    base: Any = next((cls for cls in _CONTAINERS if issubclass(kind, cls)), None)
    parts = itertools.islice(parts_of(value), width)
    size = base and base.__len__(value)
    return [kind, size, *(_fingerprint(part, depth - 1, width) for _, part in parts)]
