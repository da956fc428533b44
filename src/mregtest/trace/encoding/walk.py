"""Builds the JSON tree of one value of a declared scenario, and refuses what has no such form."""

from __future__ import annotations

import re
from binascii import b2a_base64
from collections.abc import Callable, Iterable, Sequence
from struct import pack
from typing import Any

from mregtest._errors import UsageError
from mregtest.trace.encoding.digests import Digests
from mregtest.trace.encoding.kinds import handler_for
from mregtest.trace.encoding.plain_classes import PlainClass
from mregtest.trace.encoding.raw import Pairs, class_name
from mregtest.trace.field_paths import MEMBER, FieldPosition, Segment, format_path, key_segment
from mregtest.trace.tree import Tree, dumps

Hook = Callable[[object], object | None]

MAX_DEPTH = 200
MAX_VALUES = 10_000_000
# A container counts as this many values, because containers take most of the time.
CONTAINER_COST = 8
CHARACTERS_PER_VALUE = 32

# Larger integers are written in hexadecimal, since Python can be set to refuse long decimals.
BIG = 10**600
_SMALL = -BIG
_PLAIN_NAN = "7ff8000000000000"
_SURROGATE = re.compile("([\ud800-\udfff])")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]")


class Unencodable(UsageError):
    """A value that the trace of a declared scenario cannot hold, with the path to it."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.event = "value"
        self.segments: list[Segment] = []

    @property
    def field(self) -> str:
        return format_path(self.event, self.segments)

    def __str__(self) -> str:
        field = self.field
        return f"cannot encode {field if len(field) < 200 else field[:80] + '...'}: {self.args[0]}"


def _over_limit(limit: str) -> Unencodable:
    """Return the error for an event that is over a limit."""
    return Unencodable(
        f"the event is over the limit of {limit}. Emit it in parts, leave some out with `ignore`, "
        "or sum it up in a plugin's mregtest_encode hook."
    )


def encode_float(value: float) -> Tree:
    """Return a finite float as it is, and an infinity or a NaN as a tagged string."""
    if value - value == 0:
        return value
    if value == value:
        return {"$float": "inf" if value > 0 else "-inf"}
    bits = pack(">d", value).hex()
    return {"$float": "nan" if bits == _PLAIN_NAN else f"nan:{bits}"}


class Walk:
    """One strict pass over the payload of one event. `LenientWalk` is the kind for tests.

    `left` counts how many more values the event may hold.
    """

    lenient = False
    listed_elements = 1_000_000  # A larger array of numbers is written as a digest.
    deepest = MAX_DEPTH
    handler_for = staticmethod(handler_for)

    def __init__(self, hook: Hook | None) -> None:
        self._hook = hook
        self.left = MAX_VALUES
        self.open: dict[int, int] = {}  # The depth of each value that is being encoded, by its id.

    def value(self, value: Any, at: FieldPosition | None) -> Tree:
        """Encode any value."""
        cls = type(value)
        if cls is str:
            return self.text(value)
        if cls is int:
            return value if _SMALL < value < BIG else {"$int": self.text(hex(value))}
        if value is None or cls is bool:
            return value
        if cls is float:
            return encode_float(value)
        if cls is bytes:
            return self.binary(value)

        opened, identity = self.open, id(value)
        depth = len(opened)
        if identity in opened:
            return {"$cycle": depth - opened[identity]}
        if depth > self.deepest:
            return self.too_deep(value)
        opened[identity] = depth
        try:
            if cls is list:
                return self.items(value, at)
            if cls is dict:
                return self.mapping(list(value.items()), at)
            if cls is tuple:
                return {"$tuple": self.items(value, at)}
            if cls is set or cls is frozenset:
                return {f"${cls.__name__}": self.members(list(value), at)}
            return self._other(value, at)
        finally:
            del opened[identity]

    def _other(self, value: object, at: FieldPosition | None) -> Tree:
        """Encode a value that is no built-in scalar or container, asking the plugins first."""
        try:
            if self._hook is None or (substitute := self._call_hook(self._hook, value)) is None:
                return self.handler_for(type(value))(self, value, at)
            # Asking again about the same type would never end.
            if type(substitute) is type(value):
                return self.handler_for(type(value))(self, substitute, at)
            name = self.name(class_name(type(value)))
            return {"$custom": name, "$value": self.value(substitute, at)}
        except (Unencodable, RecursionError):
            raise
        except Exception as error:
            return self.cannot_see(value, f"cannot be read ({type(error).__name__})")

    def _call_hook(self, hook: Hook, value: object) -> object | None:
        """Return the data that the plugins' hook gives for a value, or None."""
        try:
            return hook(value)
        except RecursionError:
            raise
        except Exception as error:
            self.hook_failed(value, error)
            return None

    def hook_failed(self, value: object, error: Exception) -> None:
        raise Unencodable(
            f"the mregtest_encode hook failed on a {class_name(type(value))} with "
            f"{type(error).__name__}: {error}. Mend the plugin."
        ) from error

    def too_deep(self, value: object) -> Tree:
        raise _over_limit(f"{MAX_DEPTH} levels of nesting")

    def refuse(self, value: object, reason: str = "has no canonical form") -> Tree:
        """Handle a value that is no data, such as a lock."""
        raise Unencodable(
            f"a value of type {class_name(type(value))} {reason}. Turn it into plain data, leave "
            "it out with `ignore`, or encode it in a plugin's mregtest_encode hook."
        )

    def cannot_see(self, value: object, reason: str = "has no canonical form") -> Tree:
        """Handle a value that may hold data, but whose content cannot be read."""
        return self.refuse(value, reason)

    def name(self, name: str) -> str:
        """Return the name of a class or function as the trace holds it."""
        return name

    def text(self, value: str) -> Tree:
        if len(value) >= CHARACTERS_PER_VALUE:
            self.spend(len(value) // CHARACTERS_PER_VALUE)
        return value if value.isascii() else self.text_with_surrogates(value)

    @staticmethod
    def text_with_surrogates(value: str) -> Tree:
        """Encode a string that may hold lone surrogates, which UTF-8 cannot."""
        if not _SURROGATE.search(value):
            return value
        parts = enumerate(_SURROGATE.split(value))
        return {"$str": [ord(part) if index % 2 else part for index, part in parts if part]}

    def binary(self, value: bytes) -> Tree:
        """Encode bytes as text if they are UTF-8 text."""
        if not _BINARY.search(value):
            try:
                return {"$bytes": self.text(value.decode())}
            except UnicodeDecodeError:
                pass
        return self.base64(value)

    def base64(self, value: bytes) -> Tree:
        self.spend(len(value) // CHARACTERS_PER_VALUE)
        return {"$base64": b2a_base64(value, newline=False).decode()}

    def packed(self, blocks: Iterable[bytes]) -> Tree:
        """Encode many numbers, which are given as little-endian bytes."""
        return {"$digest": Digests().of_numbers(blocks)}

    def listed_array(self, array: Any) -> Any:
        """Return the elements of a NumPy array as nested lists."""
        return array.tolist()

    def spend(self, values: int) -> None:
        """Count values against the limit on the event's size."""
        self.left -= values
        if self.left < 0:
            raise _over_limit(f"{MAX_VALUES:,} values")

    def items(self, values: Sequence[Any], at: FieldPosition | None) -> list[Tree]:
        """Encode the items of a sequence."""
        self.spend(len(values) + CONTAINER_COST)
        trees: list[Tree] = []
        try:
            for value in values[:]:
                trees.append(self.element(value, at and at.below(len(trees))))
        except Unencodable as error:
            error.segments.insert(0, len(trees))
            raise
        return trees

    def element(self, value: object, at: FieldPosition | None) -> Tree:
        """Encode an item of a sequence or a set, which keeps its place even if it is ignored."""
        return {"$ignored": None} if at is not None and at.ignored else self.value(value, at)

    def members(self, values: list[Any], at: FieldPosition | None) -> list[Tree]:
        """Encode a set's members, sorted."""
        self.spend(len(values) + CONTAINER_COST)
        place = at.below(MEMBER) if at is not None and values else None
        try:
            return sorted((self.element(value, place) for value in values), key=dumps)
        except Unencodable as error:
            error.segments.insert(0, MEMBER)
            raise

    def mapping(self, pairs: Pairs, at: FieldPosition | None) -> dict[str, Tree]:
        """Encode (key, value) pairs."""
        self.spend(len(pairs) + CONTAINER_COST)
        entries = [entry for key, value in pairs if (entry := self.entry(key, value, at))]
        return self.as_object(entries)

    def entry(self, key: Any, value: object, at: FieldPosition | None) -> tuple[Tree, Tree] | None:
        """Encode a key and its value, or return None if that field is ignored."""
        if at is not None and (at := at.below(_segment_to(key))) is not None and at.ignored:
            return None
        if type(key) is not str or not key.isidentifier():
            key = self.value(key, at)
        try:
            return key, self.value(value, at)
        except Unencodable as error:
            error.segments.insert(0, key_segment(key))
            raise

    @staticmethod
    def as_object(entries: list[tuple[Tree, Tree]]) -> dict[str, Tree]:
        """Return encoded entries as a JSON object, or as a list if a key is no plain string."""
        tree = {key: value for key, value in entries if type(key) is str and key[:1] != "$"}
        return tree if len(tree) == len(entries) else {"$dict": [*map(list, entries)]}

    def record(self, head: dict[str, Tree], fields: Pairs, at: FieldPosition | None) -> Tree:
        """Add encoded fields to `head`, which holds a type tag and a name, and return it."""
        if fields:
            tree = self.mapping(fields, at)
            head.update({"$fields": tree} if "$dict" in tree else tree)
        return head

    def namespace(
        self, head: dict[str, Tree], value: object, fields: Pairs, at: FieldPosition | None
    ) -> Tree:
        """Like `record`, for fields whose order is that in which they were set."""
        return self.record(head, fields, at)

    def attributes(
        self,
        head: dict[str, Tree],
        value: object,
        read: Callable[[], Pairs],
        at: FieldPosition | None,
    ) -> Tree:
        """Add the attributes of an object, which `read` returns, to `head`."""
        return self.record(head, read(), at)

    def plain_object(self, kind: PlainClass, value: object, at: FieldPosition | None) -> Tree:
        """Encode an instance of a class that declares nothing about its content."""
        return self.refuse(value)


def _segment_to(key: Any) -> Segment:
    """Return the segment of a field path that leads to this key."""
    if issubclass(type(key), str):
        return str.__str__(key)
    return key if type(key) is int else MEMBER
