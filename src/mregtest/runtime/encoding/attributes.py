"""Chooses which of an object's attributes the trace of a test holds, and in which order."""

import re
from _thread import LockType, RLock
from collections.abc import Iterator
from opcode import opmap
from operator import itemgetter
from types import CodeType, FunctionType
from typing import NamedTuple

from mregtest.model.comparison.tree import Tree, dumps
from mregtest.model.private_names import marked_if_private, without_private_names
from mregtest.runtime.encoding import raw
from mregtest.runtime.encoding.addresses import are_ids
from mregtest.runtime.encoding.plain_classes import is_of_a_library, is_service

_STORE_ATTR = opmap["STORE_ATTR"]
# In a value or a container, other numbers are its content.
_NAME_OF_A_TALLY = re.compile(r"counter|hash|creation")


class _Bookkeeping(NamedTuple):
    """The attributes of one class that are no output."""

    caches: frozenset[str]  # They exist only once they have been read.
    if_numbers: frozenset[str]
    if_ids: frozenset[str]
    exposed: frozenset[str]  # Not these, though they are private: a library's property gives each.


def public_attributes(value: object, attributes: raw.Pairs) -> raw.Pairs:
    """Return the public attributes, less cached properties, which exist only once they are read."""
    cached = raw.cached_properties(type(value))
    named = (pair for pair in attributes if type(pair[0]) is str)
    return [pair for pair in named if pair[0][:1] != "_" and pair[0] not in cached]


def without_bookkeeping(value: object, attributes: raw.Pairs) -> raw.Pairs:
    """Leave out caches, a library's own counters and deadlines, and its services if private."""
    caches, if_numbers, if_ids, exposed = _bookkeeping(type(value))

    def is_kept(name: str, item: object) -> bool:
        kind = type(item)
        if name in if_ids and are_ids(item):
            return False
        if item is None or kind is int or kind is float:
            return name not in if_numbers and name not in caches
        return name not in caches and not (
            name[:1] == "_" and name not in exposed and is_service(kind)
        )

    return [pair for pair in attributes if type(pair[0]) is not str or is_kept(*pair)]


def by_name(attributes: raw.Pairs) -> raw.Pairs:
    """Sort attributes, since the order in which they were set is no output."""
    if all(type(name) is str for name, _ in attributes):
        attributes.sort(key=itemgetter(0))
    return attributes


def public_and_private(value: object, attributes: raw.Pairs) -> tuple[raw.Pairs, raw.Pairs]:
    parts: tuple[raw.Pairs, raw.Pairs] = [], []
    exposed = _bookkeeping(type(value)).exposed
    for name, item in attributes:
        is_private = type(name) is str and marked_if_private(name) != name and name not in exposed
        parts[is_private].append((name, item))
    return parts


def in_order_of_values(fields: dict[str, Tree]) -> dict[str, Tree]:
    """Sort private fields in such a way that a rename moves none."""
    if len(fields) < 2:
        return fields
    return dict(sorted(fields.items(), key=lambda field: _as_hashed(field[1])))


def holds_a_lock(attributes: raw.Pairs) -> bool:
    """Return True for an object that is made to be shared and to last, as a connection is."""
    return any(type(item) is LockType or type(item) is RLock for _, item in attributes)


def _as_hashed(tree: Tree) -> bytes:
    return without_private_names(dumps(tree).encode(errors="surrogatepass"))


@raw.once_for_each_class
def _bookkeeping(cls: type) -> _Bookkeeping:
    """Find what a library's `__init__` sets by itself, and neither takes nor gives out."""
    bases = [base for base in raw.ancestors(cls) if is_of_a_library(base)]
    members = {name: item for base in bases[::-1] for name, item in raw.namespace(base).items()}
    codes = [
        function.__code__
        for base in bases
        if type(function := raw.namespace(base).get("__init__")) is FunctionType
    ]
    properties = {name for name, item in members.items() if type(item) is property}
    offered = properties.union(*(code.co_varnames[: _parameter_count(code)] for code in codes))
    # An instance may take its number from a counter that the class keeps under the same name.
    counted = (name for name, item in members.items() if type(item) is int)
    is_value = "__eq__" in members or "__len__" in members
    own = frozenset(
        name
        for code in codes
        for name in _stored_attributes(code)
        if offered.isdisjoint({name.lstrip("_"), name.lstrip("_").partition("_")[0]})
    )
    tallies = frozenset(filter(_NAME_OF_A_TALLY.search, own.union(counted)))
    exposed = frozenset(f"_{name}" for name in properties)
    caches = raw.cached_properties(cls)
    if is_service(cls):
        caches |= {name for name, item in members.items() if _computes_on_first_read(item)}
    return _Bookkeeping(caches, tallies if is_value else tallies | own, own, exposed)


def _parameter_count(code: CodeType) -> int:
    return code.co_argcount + code.co_kwonlyargcount


def _stored_attributes(code: CodeType) -> Iterator[str]:
    instructions = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return (code.co_names[index] for operation, index in instructions if operation == _STORE_ATTR)


def _computes_on_first_read(member: object) -> bool:
    """Return True for a descriptor that an attribute of the instance takes the place of."""
    kind = type(member)
    has_getter = type(raw.class_attribute(kind, "__get__")) is FunctionType
    return has_getter and raw.class_attribute(kind, "__set__") is None
