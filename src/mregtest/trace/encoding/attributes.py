"""Chooses which of an object's attributes the trace of a test holds, and in which order."""

import re
from _thread import LockType, RLock
from collections.abc import Iterator
from functools import lru_cache
from opcode import opmap
from types import CodeType, FunctionType
from typing import NamedTuple

from mregtest.trace.encoding import raw
from mregtest.trace.encoding.addresses import are_ids
from mregtest.trace.encoding.plain_classes import is_of_a_library, is_service
from mregtest.trace.private_names import marked_if_private, without_private_names
from mregtest.trace.tree import Tree, dumps

_STORE_ATTR = opmap["STORE_ATTR"]
# In a value or a container, other numbers are its content.
_NAME_OF_A_TALLY = re.compile(r"counter|hash|creation")


class _Bookkeeping(NamedTuple):
    """The attributes of one class that are no output."""

    caches: frozenset[str]  # They exist only once they have been read.
    if_numbers: frozenset[str]
    if_ids: frozenset[str]
    exposed: frozenset[str]  # Not these, though they are private: a library's property gives each.
    hides_services: bool = True  # Those in its other private attributes.


class Part(NamedTuple):
    """Some of an object's attributes, in the order of the trace."""

    positions: list[int]
    # Each one's key in the trace, and its position. None if some name is no identifier.
    keyed: list[tuple[str, int]] | None


class Order(NamedTuple):
    """Which attributes of an object a trace holds, by their positions."""

    every: list[int]
    public: Part
    private: Part
    doubtful: list[int]  # Their values decide whether they are bookkeeping.


def public_attributes(value: object, attributes: raw.Pairs) -> raw.Pairs:
    """Return the public attributes, less cached properties, which exist only once they are read."""
    cached = raw.cached_properties(type(value))
    named = (pair for pair in attributes if type(pair[0]) is str)
    return [pair for pair in named if pair[0][:1] != "_" and pair[0] not in cached]


def without_bookkeeping(value: object, attributes: raw.Pairs) -> raw.Pairs:
    """Return the attributes that a trace holds, sorted by name."""
    return [attributes[index] for index in order_of(value, attributes).every]


def order_of(
    value: object, attributes: raw.Pairs, *, only_public: bool = False, keeps_all: bool = False
) -> Order:
    """Leave out caches, a library's own counters and deadlines, and its services if private.

    With `keeps_all`, no attribute counts as bookkeeping.
    """
    kind = _bookkeeping(type(value))
    if keeps_all:
        kind = _Bookkeeping(frozenset(), frozenset(), frozenset(), kind.exposed, False)
    # Hashing any other name could run the user's code.
    names = tuple([name if type(name) is str else None for name, _ in attributes])
    order = _order_of_names(kind, names, only_public, ())
    dropped: tuple[int, ...] = ()
    for at in order.doubtful:
        if _is_bookkeeping(kind, *attributes[at]):
            dropped += (at,)
    return _order_of_names(kind, names, only_public, dropped) if dropped else order


@lru_cache(maxsize=4096)
def _order_of_names(
    kind: _Bookkeeping, names: tuple[str | None, ...], only_public: bool, dropped: tuple[int, ...]
) -> Order:
    """Work out what the names alone decide, which is the same for most objects of a class."""
    named = {at: name for at, name in enumerate(names) if name is not None}
    every = [
        at
        for at in range(len(names))
        if at not in dropped and named.get(at) not in kind.caches
        if not only_public or named.get(at, "_")[:1] != "_"
    ]
    # The order in which attributes were set is no output.
    if all(at in named for at in every):
        every.sort(key=named.__getitem__)
    hidden = {at: name for at in every if (name := named.get(at, "")) not in kind.exposed}
    private = [at for at, name in hidden.items() if marked_if_private(name) != name]
    doubtful = [
        at
        for at in every
        if named.get(at) in kind.if_ids | kind.if_numbers
        or (kind.hides_services and hidden.get(at, "")[:1] == "_")
    ]
    left = set(every).difference(private)

    def part(positions: list[int]) -> Part:
        if not all(named.get(at, "").isidentifier() for at in positions):
            return Part(positions, None)
        return Part(positions, [(marked_if_private(named[at]), at) for at in positions])

    return Order(every, part([at for at in every if at in left]), part(private), doubtful)


def _is_bookkeeping(kind: _Bookkeeping, name: str, item: object) -> bool:
    if name in kind.if_ids and are_ids(item):
        return True
    if item is None or type(item) is int or type(item) is float:
        return name in kind.if_numbers
    return name[:1] == "_" and name not in kind.exposed and is_service(type(item))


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
