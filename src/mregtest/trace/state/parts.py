"""Lists what an object refers to, without running any of the user's code."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from itertools import islice
from types import CellType, FunctionType, MethodType
from typing import Any


def items_of(value: Any, most: int | None = None) -> Iterator[tuple[str, object]]:
    """Yield what a value refers to apart from its attributes, with what that adds to its name.

    Of a container, only the first `most` items are given.
    """
    kind = type(value)
    if issubclass(kind, dict):
        for index, (name, part) in enumerate([*islice(dict.items(value), most)]):
            yield f"[{name!r}]" if type(name) is str else f"[item {index}]", part
    elif base := next((cls for cls in (list, tuple, deque) if issubclass(kind, cls)), None):
        items: list[object] = [*islice(base.__iter__(value), most)]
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
    elif kind is MethodType or kind is classmethod or kind is staticmethod:
        yield ".__func__", value.__func__
        yield ".__self__", getattr(value, "__self__", None)
    elif kind is property:
        yield ".fget", value.fget
    elif kind is partial:
        yield from ((f".{name}", getattr(value, name)) for name in ("func", "args", "keywords"))


def in_cell(cell: CellType) -> list[Any]:
    with suppress(ValueError):
        return [cell.cell_contents]
    return []


def in_context(variable: ContextVar[Any]) -> list[Any]:
    with suppress(LookupError):
        return [variable.get()]
    return []
