"""The `key=` arguments that could sort a set by what its members are."""

from enum import Enum
from types import FunctionType
from typing import Any

from mregtest.explain.in_worker.value_summaries import checksum
from mregtest.trace.encoding.addresses import ADDRESS
from mregtest.trace.encoding.raw import SCALARS, attributes_of


def sort_keys(members: list[Any]) -> dict[str, int | None]:
    """Return the source text of each possible key, best first. "" means that none is needed.

    A key that reads an attribute comes with a checksum of the values that it reads, because only
    a second call can show whether they are stable. No key reads a number or an object's repr,
    since either may come from a counter, a clock or an address.
    """
    kinds = set(map(type, members))
    if all(map(_is_literal, members)):
        return dict.fromkeys(["", "repr"] if _have_an_order(members) else ["repr"])
    if all(issubclass(kind, Enum) for kind in kinds):
        return _keys_by_text({"name": [member._name_ for member in members]})
    if all(issubclass(kind, type | FunctionType) for kind in kinds):
        return _keys_by_text({"__name__": [member.__name__ for member in members]})
    if all(issubclass(kind, frozenset) for kind in kinds):
        inner = [item for member in members for item in member]
        return {"sorted": None} if _have_an_order(inner) else {}
    if _sort_themselves(members):
        return {"": None}
    attributes = [attributes_of(member) for member in members]
    names = sorted(attributes[0], key=lambda name: name != "name")
    return _keys_by_text({name: [own.get(name) for own in attributes] for name in names})


def _is_literal(value: Any) -> bool:
    return type(value) in SCALARS or (type(value) is tuple and all(map(_is_literal, value)))


def _have_an_order(values: list[Any]) -> bool:
    """Return True for literals that can be sorted. It runs none of the user's code."""
    if not all(map(_is_literal, values)):
        return False
    try:
        sorted(values)
    except TypeError:
        return False
    return True


def _sort_themselves(members: list[Any]) -> bool:
    """Return True if their class defines an order, or if they are tuples that have one."""
    kinds: set[Any] = set(map(type, members))
    comparisons = {kind.__lt__ for kind in kinds}
    if comparisons != {tuple.__lt__}:
        return len(comparisons) == 1 and comparisons != {vars(object)["__lt__"]}
    for column in map(list, zip(*members, strict=False)):
        if not all(map(_is_literal, column)):
            return _sort_themselves(column)
        if not _have_an_order(column):
            return False
        if len(set(column)) == len(column):
            break  # No comparison gets past this column.
    return True


def _keys_by_text(columns: dict[str, list[Any]]) -> dict[str, int | None]:
    """Return a key for each attribute that holds a different text in every member."""
    return {
        f"lambda member: member.{name}": checksum("\0".join(sorted(values)))
        for name, values in columns.items()
        if all(type(value) is str and not ADDRESS.search(value) for value in values)
        if len(set(values)) == len(values)
    }
