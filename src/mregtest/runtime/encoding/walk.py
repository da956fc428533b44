"""Builds the JSON tree of one value, within limits on its depth and size."""

from __future__ import annotations

import re
from binascii import b2a_base64
from collections.abc import Callable, Sequence
from struct import pack
from typing import Any

from blake3 import blake3

from mregtest.model.comparison.field_paths import MEMBER, FieldPosition, Step, format_path, key_step
from mregtest.model.comparison.tree import Tree, dumps
from mregtest.model.errors import UsageError
from mregtest.runtime.encoding.kinds import handler_for
from mregtest.runtime.encoding.raw import Pairs, class_name

MAX_DEPTH = 200
MAX_VALUES = 10_000_000
LENIENT_DEPTH = 40
LENIENT_VALUES = 30_000
LENIENT_TEXT = 100_000
LENIENT_OBJECTS = 2
# A container counts as this many values, because containers take most of the time.
CONTAINER_COST = 8
CHARACTERS_PER_VALUE = 32

# Larger integers are written in hexadecimal, since Python can be set to refuse long decimals.
BIG = 10**600
_SMALL = -BIG
_PLAIN_NAN = "7ff8000000000000"
_SURROGATE = re.compile("([\ud800-\udfff])")
_ADDRESS = re.compile(r"(?<=\bat 0x)[0-9a-fA-F]{6,}|(?<= id=')[0-9]{6,}(?='>)")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]")


class Unencodable(UsageError):
    """A value that the trace of a declared scenario cannot hold, with the path to it."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.event = "value"
        self.steps: list[Step] = []

    @property
    def field(self) -> str:
        return format_path(self.event, self.steps)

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
    """One pass over the payload of one event.

    `left` counts how many more values may be encoded. When it runs out, a strict walk raises
    `Unencodable` and a lenient one cuts the value short.
    """

    __slots__ = ("hook", "left", "lenient", "objects", "open")

    def __init__(self, lenient: bool, hook: Callable[[object], object | None] | None) -> None:
        self.lenient = lenient
        self.hook = hook
        self.left = LENIENT_VALUES if lenient else MAX_VALUES
        self.open: dict[int, int] = {}  # The depth of each value that is being encoded, by its id.
        self.objects = 0  # How many objects' attributes are being encoded, one inside another.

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
        if depth >= LENIENT_DEPTH:
            if self.lenient:
                return {"$cut": class_name(cls)}
            if depth > MAX_DEPTH:
                raise _over_limit(f"{MAX_DEPTH} levels of nesting")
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
            if self.hook is None or (substitute := self._call_hook(self.hook, value)) is None:
                return handler_for(type(value))(self, value, at)
            # Asking again about the same type would never end.
            if type(substitute) is type(value):
                return handler_for(type(value))(self, substitute, at)
            return {"$custom": class_name(type(value)), "$value": self.value(substitute, at)}
        except (Unencodable, RecursionError):
            raise
        except Exception as error:
            return self.refuse(value, f"cannot be read ({type(error).__name__})")

    def _call_hook(self, hook: Callable[[object], object | None], value: object) -> object | None:
        """Return the data that the plugins' hook gives for a value, or None."""
        try:
            return hook(value)
        except RecursionError:
            raise
        except Exception as error:
            if self.lenient:
                return None
            raise Unencodable(
                f"the mregtest_encode hook failed on a {class_name(type(value))} with "
                f"{type(error).__name__}: {error}. Mend the plugin."
            ) from error

    def refuse(self, value: object, reason: str = "has no canonical form") -> Tree:
        """Handle a value that cannot be encoded: write its class if lenient, or else raise."""
        name = class_name(type(value))
        if self.lenient:
            return {"$opaque": name}
        raise Unencodable(
            f"a value of type {name} {reason}. Turn it into plain data, leave it out with "
            "`ignore`, or encode it in a plugin's mregtest_encode hook."
        )

    def text(self, value: str) -> Tree:
        """Encode a string. A lenient walk masks memory addresses, and hashes very long text."""
        if self.lenient and ("at 0x" in value or " id='" in value):
            value = _ADDRESS.sub("...", value)
        if len(value) >= CHARACTERS_PER_VALUE:
            if self.lenient and (len(value) > LENIENT_TEXT or self.left < 0):
                return self.digest(value.encode(errors="surrogatepass"))
            self.spend(len(value) // CHARACTERS_PER_VALUE)
        if value.isascii() or not _SURROGATE.search(value):
            return value
        parts = enumerate(_SURROGATE.split(value))
        return {"$str": [ord(part) if index % 2 else part for index, part in parts if part]}

    def binary(self, value: bytes) -> Tree:
        """Encode bytes as text if they are UTF-8 text, or else as base64 or a digest."""
        if not _BINARY.search(value):
            try:
                return {"$bytes": self.text(value.decode())}
            except UnicodeDecodeError:
                pass
        if self.lenient and (len(value) > LENIENT_TEXT or self.left < 0):
            return self.digest(value)
        self.spend(len(value) // CHARACTERS_PER_VALUE)
        return {"$base64": b2a_base64(value, newline=False).decode()}

    @staticmethod
    def digest(data: bytes) -> Tree:
        return {"$digest": blake3(data).hexdigest()}

    def spend(self, values: int) -> None:
        """Count values against the limit on the event's size."""
        self.left -= values
        if self.left < 0 and not self.lenient:
            raise _over_limit(f"{MAX_VALUES:,} values")

    def _affordable(self, count: int) -> int:
        """Count a container that is over the limit, and return how many of its values are kept."""
        kept = min(count, max(self.left, 0) // 2)
        self.spend((kept if self.lenient else count) + CONTAINER_COST)
        return kept

    def items(self, values: Sequence[Any], at: FieldPosition | None) -> list[Tree]:
        """Encode the items of a sequence."""
        count = len(values)
        if count + CONTAINER_COST <= self.left:
            self.left -= count + CONTAINER_COST
            kept = count
        else:
            kept = self._affordable(count)
        trees: list[Tree] = []
        try:
            for value in values[:kept]:
                if at is not None:
                    trees.append(self._element(value, at.step(len(trees))))
                elif type(value) is int and _SMALL < value < BIG:
                    trees.append(value)
                elif type(value) is str:
                    trees.append(self.text(value))
                else:
                    trees.append(self.value(value, None))
        except Unencodable as error:
            error.steps.insert(0, len(trees))
            raise
        if kept < count:
            trees.append({"$cut": count - kept})
        return trees

    def _element(self, value: object, at: FieldPosition | None) -> Tree:
        return {"$ignored": None} if at is not None and at.ignored else self.value(value, at)

    def members(self, values: list[Any], at: FieldPosition | None) -> list[Tree]:
        """Encode a set's members, sorted.

        A lenient walk gives each member an equal share of the limit, so that where one is cut short
        does not depend on the order in which they come.
        """
        if self.lenient and len(values) > max(self.left, 0):
            return [{"$cut": len(values)}]
        self.spend(len(values) + CONTAINER_COST)
        place = at.step(MEMBER) if at is not None and values else None
        trees = []
        if self.lenient:
            left = self.left
            share = left // max(len(values), 1)
            for value in values:
                self.left = share
                trees.append(self._element(value, place))
                left -= share - self.left
            self.left = left
        else:
            try:
                trees = [self._element(value, place) for value in values]
            except Unencodable as error:
                error.steps.insert(0, MEMBER)
                raise
        return sorted(trees, key=dumps)

    def mapping(self, pairs: Pairs, at: FieldPosition | None) -> dict[str, Tree]:
        """Encode (key, value) pairs as a JSON object, or as a list if a key is no plain string."""
        count = len(pairs)
        entries = []
        is_plain = True
        cut = 0
        if count + CONTAINER_COST <= self.left:
            self.left -= count + CONTAINER_COST
        else:
            pairs = pairs[: self._affordable(count)]
            cut = count - len(pairs)
        place = None
        for key, value in pairs:
            if at is not None:
                place = at.step(_step_to(key))
                if place is not None and place.ignored:
                    continue
            if type(key) is not str or not key.isidentifier():
                key = self.value(key, place)
                is_plain = is_plain and type(key) is str and key[:1] != "$"
            if type(value) is not int or not _SMALL < value < BIG:
                try:
                    value = self.value(value, place)
                except Unencodable as error:
                    error.steps.insert(0, key_step(key))
                    raise
            entries.append((key, value))
        if cut:
            entries.append(({"$cut": cut}, None))
        elif is_plain and len(tree := dict(entries)) == len(entries):
            return tree
        return {"$dict": [list(entry) for entry in entries]}

    def record(self, head: dict[str, Tree], fields: Pairs, at: FieldPosition | None) -> Tree:
        """Add encoded fields to `head`, which holds a type tag and a name, and return it."""
        if fields:
            tree = self.mapping(fields, at)
            head.update({"$fields": tree} if "$dict" in tree else tree)
        return head

    def attributes(
        self, head: dict[str, Tree], read: Callable[[], Pairs], at: FieldPosition | None
    ) -> Tree:
        """Add an object's attributes to `head`.

        Objects refer to each other widely, so a lenient walk follows them only a few levels deep.
        """
        if self.lenient and self.objects >= LENIENT_OBJECTS:
            return head
        self.objects += 1
        try:
            return self.record(head, read(), at)
        finally:
            self.objects -= 1


def _step_to(key: Any) -> Step:
    """Return the step of a field path that leads to this key."""
    if issubclass(type(key), str):
        return str.__str__(key)
    return key if type(key) is int else MEMBER
