"""Lists what an object refers to, without running any of the user's code."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

from mregtest.trace.encoding.raw import attributes_of


def parts_of(value: Any) -> Iterator[tuple[str, object]]:
    """Yield each item and attribute of a value, with what it adds to the value's name."""
    kind = type(value)
    if issubclass(kind, dict):
        for index, (name, part) in enumerate([*dict.items(value)]):
            yield f"[{name!r}]" if type(name) is str else f"[item {index}]", part
    elif base := next((cls for cls in (list, tuple, deque) if issubclass(kind, cls)), None):
        items: list[object] = [*base.__iter__(value)]
        yield from ((f"[{index}]", part) for index, part in enumerate(items))
    elif kind is FunctionType:
        yield ".__defaults__", value.__defaults__
        yield ".__kwdefaults__", value.__kwdefaults__
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            yield f".<{name}>", cell
    elif kind is CellType:
        yield from ((".cell_contents", part) for part in in_cell(value))
    elif kind is ContextVar:
        yield from ((".get()", part) for part in in_context(value))
    elif kind in (MethodType, classmethod, staticmethod):
        yield ".__func__", value.__func__
        yield ".__self__", getattr(value, "__self__", None)
    elif kind is property:
        yield ".fget", value.fget
    elif kind is partial:
        yield from ((f".{name}", getattr(value, name)) for name in ("func", "args", "keywords"))
    for name, part in attributes_of(value).items():
        if name not in ("__builtins__", "__annotations__"):
            yield f".{name}", part


def in_cell(cell: CellType) -> list[Any]:
    with suppress(ValueError):
        return [cell.cell_contents]
    return []


def in_context(variable: ContextVar[Any]) -> list[Any]:
    with suppress(LookupError):
        return [variable.get()]
    return []
