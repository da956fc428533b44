"""Changes every mutable part of a value, to show which other objects share those parts."""

import dataclasses
from collections.abc import Iterator, Mapping, MutableMapping, MutableSequence, MutableSet
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from types import ModuleType
from typing import Any

# Traces can hold this text, so another one would change stored hashes.
_MARK = "scribbled"
_LEFT_ALONE = (str, bytes, int, float, type(None), range, Enum, ModuleType)


@contextmanager
def modified_in_place(value: object) -> Iterator[None]:
    """Change each mutable part of `value` for the length of a `with` block.

    The changes are undone afterwards, since the parts may belong to an object that is still used.
    """
    with ExitStack() as undo:
        for part in _parts(value):
            with suppress(Exception):  # The part may be frozen, or refuse the new value.
                _modify(part, undo)
        yield


def _parts(value: object) -> list[Any]:
    """Return the value and each object inside it that might be mutable."""
    found: dict[int, Any] = {}
    pending: list[Any] = [value]
    while pending:
        part = pending.pop()
        if id(part) in found or isinstance(part, _LEFT_ALONE) or callable(part):
            continue
        found[id(part)] = part
        if isinstance(part, Mapping):
            pending += part.values()
        elif isinstance(part, tuple | MutableSequence):
            pending += part
        else:
            pending += _fields(part).values()
    return list(found.values())


def _fields(part: Any) -> dict[str, Any]:
    """Return the fields of a dataclass or attrs object, or the public attributes of any other."""
    declared = dataclasses.fields(part) if dataclasses.is_dataclass(part) else ()
    names = [field.name for field in declared or getattr(type(part), "__attrs_attrs__", ())]
    public = [name for name in getattr(part, "__dict__", ()) if not name.startswith("_")]
    return {name: getattr(part, name, None) for name in names or public}


def _modify(part: Any, undo: ExitStack) -> None:
    """Make one small change to an object, and add its reversal to `undo`."""
    if isinstance(part, MutableMapping):
        if _MARK not in part:
            part[_MARK] = _MARK
            undo.callback(part.pop, _MARK, None)
    elif isinstance(part, MutableSet):
        if _MARK not in part:
            part.add(_MARK)
            undo.callback(part.discard, _MARK)
    elif isinstance(part, MutableSequence):
        if part:
            undo.callback(part.append, part.pop())
        else:
            part.append(0)
            undo.callback(part.clear)
    elif hasattr(part, "__array_interface__"):
        saved = part.copy()
        part[...] = saved == 0
        undo.callback(part.__setitem__, ..., saved)
    else:
        for name, field in _fields(part).items():
            setattr(part, name, _MARK)
            undo.callback(setattr, part, name, field)
