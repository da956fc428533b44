"""Fingerprints of what a module keeps between calls."""

import itertools
import random
from collections import deque
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from mregtest.runtime import cpython

_CACHE_WRAPPER = cpython.lookup("functools:_lru_cache_wrapper")
_SCALARS = frozenset({int, str, bytes, bool, type(None)})
_CODE = frozenset(
    {ModuleType, BuiltinFunctionType, MethodType, property, classmethod, staticmethod}
)
_SEQUENCES = (list, tuple, deque, bytearray)


def module_state(namespace: dict[str, Any], *, depth: int, width: int) -> dict[str, object]:
    """Return a fingerprint of each global and class attribute of a module, by name.

    It takes in the defaults and closures of functions. It looks `depth` levels into a value, and at
    `width` items of a container. None of the user's code runs.
    """
    state: dict[str, object] = {}
    module = namespace.get("__name__")
    pending = [("", namespace)]
    for prefix, scope in pending:
        for name, value in tuple(scope.items()):
            kind = type(value)
            if kind in _CODE or type(name) is not str or name[:2] == "__" == name[-2:]:
                continue
            if issubclass(kind, type):
                own = type.__getattribute__(value, "__dict__")
                if not prefix and own.get("__module__") == module:
                    pending.append((f"{name}.", own))
            elif kind is not FunctionType or value.__globals__ is namespace or value.__closure__:
                state[prefix + name] = _fingerprint(value, depth, width)
    return state


def _fingerprint(value: Any, depth: int, width: int) -> object:
    """Return a value that compares unequal to an earlier one if this value has changed."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is float or kind is itertools.count:
        return repr(value)
    if kind is _CACHE_WRAPPER:
        return value.cache_info().currsize
    if depth < 0 or kind in _CODE or issubclass(kind, type):
        return kind
    items: Any
    if kind is FunctionType:
        if not (value.__closure__ or value.__defaults__ or value.__dict__):
            return kind
        items = [*map(_cell_contents, value.__closure__ or ()), value.__defaults__, value.__dict__]
    elif issubclass(kind, dict):
        items = [*itertools.islice(dict.values(value), width), dict.__len__(value)]
    elif issubclass(kind, set | frozenset):
        return (set if issubclass(kind, set) else frozenset).__len__(value)
    elif issubclass(kind, _SEQUENCES):
        base: Any = next(sequence for sequence in _SEQUENCES if issubclass(kind, sequence))
        items = [*itertools.islice(base.__iter__(value), width), base.__len__(value)]
    elif issubclass(kind, random.Random):
        return hash(random.Random.getstate(value))
    else:
        try:
            items = tuple(object.__getattribute__(value, "__dict__").values())
        except AttributeError:
            return kind
    return [_fingerprint(item, depth - 1, width) for item in items]


def _cell_contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None
