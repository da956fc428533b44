"""Builds the JSON tree of a value that an unchanged test happens to see.

Nothing is refused. What does not fit in one event is folded: it is encoded in batches, and a
digest of those stands for it. So every change shows, and little is held in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from weakref import ref

from mregtest.trace.encoding.addresses import ADDRESSES, SHORTEST_ID, without_addresses, without_ids
from mregtest.trace.encoding.attributes import (
    Order,
    Part,
    holds_a_lock,
    in_order_of_values,
    order_of,
    public_attributes,
)
from mregtest.trace.encoding.digests import Digests
from mregtest.trace.encoding.plain_classes import PlainClass
from mregtest.trace.encoding.raw import Pairs, class_name, module_name, without_typing
from mregtest.trace.encoding.walk import CHARACTERS_PER_VALUE, CONTAINER_COST, Hook, Walk
from mregtest.trace.field_paths import MEMBER, FieldPosition
from mregtest.trace.lines import TEST_TRACE_FORMAT
from mregtest.trace.private_names import marked_if_private
from mregtest.trace.tree import Tree, dumps

# These bound what one event holds whole.
WHOLE_VALUES = 30_000
WHOLE_TEXT = 100_000
WHOLE_ARRAY = 1_000
# Objects inside this many others show only their public attributes, and only once in a test.
WHOLE_OBJECTS = 2
# Objects inside this many services of libraries are only names. What lies there is mostly pools,
# caches and counters, which differ from run to run and are no output.
_SHOWN_SERVICES = 2

MOST_VALUES_IN_A_TEST = 50_000_000
_HASHED_BYTES_PER_VALUE = 256

_FEW_ENTRIES = 32
_SOME_ID = ("id", "...")  # It is no string, so that several such keys stay apart in a dict.
# An object of this many values is encoded once in an event, however much refers to it.
_LARGE_OBJECT = 200

# Numbers in these ranges are written as they are, and need no further look. No infinity, NaN or
# address is in them.
_GREATEST_FLOAT = 1e300
_GREATEST_INT = min(ADDRESSES.start, 2**30) - 1

# Encodes the items of a container from an index on, until the event is full. It returns their
# trees, and the index of the first item that it left.
Batch = Callable[[int], tuple[list[Tree], int]]


class OverLimit(BaseException):
    """The test has put out more than can be compared. No handler of exceptions may swallow this."""


class SharedState:
    """What the events of one test have in common."""

    def __init__(
        self, digests: Digests | None = None, trace_format: int = TEST_TRACE_FORMAT
    ) -> None:
        self.is_narrow = trace_format > 2  # The trace leaves out what no caller can see.
        self.digests = digests or Digests()
        self.values_left = MOST_VALUES_IN_A_TEST
        self.unseen: set[str] = set()  # The types whose content could not be read.
        self.shown_objects: dict[int, ref[object]] = {}  # Those beyond `WHOLE_OBJECTS`, by id.


class HashedData:
    """Bytes that come in blocks, and of which a trace holds only the digest."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.blocks = blocks


class LenientWalk(Walk):
    """One pass over the payload of one of a test's events.

    Without `follows_objects`, those beyond `WHOLE_OBJECTS` are only names. That is for values which
    come in no fixed order, since only the first to hold such an object would show it.
    """

    lenient = True
    listed_elements = WHOLE_ARRAY

    def __init__(
        self,
        hook: Hook | None,
        shared: SharedState,
        *,
        follows_objects: bool = True,
        public_only: bool = False,
    ) -> None:
        super().__init__(hook)
        self.shared = shared
        self.left = self._granted = WHOLE_VALUES
        self.is_in_object = False  # The payload is the attributes of an object.
        self._follows_objects = follows_objects
        self._public_only = public_only
        self._objects = 0  # How many objects' attributes are being encoded, one inside another.
        self._services = 0  # How many of those objects are services.
        self._is_private = False  # What is being encoded lies below a private attribute.
        self._shown: dict[int, object] = {}
        self._unseen: list[str] = []
        # The tree and cost of each large object, and the object, so that its id stays its own.
        self._large_objects: dict[tuple[int, ...], tuple[Tree, int, object]] = {}

    def finish(self) -> None:
        """Charge the event to the test, and note the deep objects that it showed."""
        self._grant(0)
        # An argument is no output, unless it is changed.
        if self._unseen and not self._public_only:
            self.shared.unseen.update(self._unseen)
        for identity, value in self._shown.items():
            with suppress(TypeError):  # One that takes no weak reference is shown each time.
                self.shared.shown_objects[identity] = ref(value)

    def _grant(self, values: int) -> None:
        """Charge what has been encoded so far to the test, and allow this many values more."""
        self.shared.values_left -= self._granted - self.left
        self.left = self._granted = values
        if self.shared.values_left < 0:
            raise OverLimit

    def spend(self, values: int) -> None:
        self.left -= values

    def name(self, name: str) -> str:
        return marked_if_private(name)

    def refuse(self, value: object, reason: str = "") -> Tree:
        return {"$opaque": self.name(class_name(type(value)))}

    def cannot_see(self, value: object, reason: str = "") -> Tree:
        self.note_unseen(type(value))
        return self.refuse(value)

    def note_unseen(self, cls: type, since: int | None = None) -> None:
        """Note a type whose content is not in the trace, in place of those from `since` on."""
        if since is not None:
            del self._unseen[since:]
        self._unseen.append(f"{module_name(cls)}.{class_name(cls)}".removeprefix("builtins."))

    def too_deep(self, value: object) -> Tree:
        return self.cannot_see(value)

    def hook_failed(self, value: object, error: Exception) -> None:
        """Go on as if the hook had passed."""

    def text(self, value: str) -> Tree:
        # Text that is shorter than an `id()`, and has no space, has nothing to mask.
        if len(value) < SHORTEST_ID and value.isascii() and " " not in value:
            return value
        value = without_addresses(value)
        if self._services and self.shared.is_narrow:
            value = without_ids(value)
        if len(value) > WHOLE_TEXT:
            return self._digest_of_data(value.encode(errors="surrogatepass"))
        self.left -= len(value) // CHARACTERS_PER_VALUE
        return value if value.isascii() else self.text_with_surrogates(value)

    def base64(self, value: bytes) -> Tree:
        return self._digest_of_data(value) if len(value) > WHOLE_TEXT else super().base64(value)

    def _digest_of_data(self, data: bytes) -> Tree:
        self.shared.values_left -= len(data) // _HASHED_BYTES_PER_VALUE
        return {"$digest": self.shared.digests.of_data([data])}

    def packed(self, blocks: Iterable[bytes]) -> Tree:
        def charged() -> Iterator[bytes]:
            for block in blocks:
                self.shared.values_left -= len(block) // _HASHED_BYTES_PER_VALUE
                yield block

        return {"$digest": self.shared.digests.of_numbers(charged())}

    def _folded(self, batch: Batch, start: int, count: int) -> Tree:
        """Return what stands for the items of a container from `start` on."""

        def lines() -> Iterator[bytes]:
            position = start
            while position < count:
                self._grant(WHOLE_VALUES)
                trees, position = batch(position)
                yield f"{dumps(trees)}\n".encode(errors="backslashreplace")

        digest = self.shared.digests.of_json(lines())
        self._grant(-1)
        return {"$cut": count - start, "$digest": digest}

    def items(self, values: Sequence[Any], at: FieldPosition | None) -> list[Tree]:
        trees, end = self._some_items(values, 0, at)
        if end < len(values):
            rest = self._folded(lambda start: self._some_items(values, start, at), end, len(values))
            trees.append(rest)
        return trees

    def _some_items(
        self, values: Sequence[Any], start: int, at: FieldPosition | None
    ) -> tuple[list[Tree], int]:
        trees: list[Tree] = []
        for value in values[start : start + max(self.left, 0)]:
            if at is not None:
                trees.append(self.element(value, at.below(start + len(trees))))
            elif (type(value) is int and 0 <= value < _GREATEST_INT) or (
                type(value) is float and -_GREATEST_FLOAT < value < _GREATEST_FLOAT
            ):
                trees.append(value)
                continue
            else:
                trees.append(self.value(value, None))
            if self.left < 0:
                break
        self.left -= len(trees) + CONTAINER_COST
        return trees, start + len(trees)

    def members(self, values: list[Any], at: FieldPosition | None) -> list[Tree]:
        """Encode a set's members, sorted. None's encoding depends on those that came before it."""
        place = at.below(MEMBER) if at is not None and values else None
        left, cost = self.left, len(values) + CONTAINER_COST
        follows_objects, self._follows_objects = self._follows_objects, False
        trees = []
        for value in values:
            self._grant(WHOLE_VALUES)
            trees.append(self.element(self._unless_an_id(value), place))
            cost += WHOLE_VALUES - self.left
        self._follows_objects = follows_objects
        self._grant(left - cost)
        trees.sort(key=dumps)
        if self.left >= 0 or not trees:
            return trees
        return [self._folded(lambda start: (trees, len(trees)), 0, len(trees))]

    def mapping(self, pairs: Pairs, at: FieldPosition | None) -> dict[str, Tree]:
        if at is None and len(pairs) <= _FEW_ENTRIES and self.left > 0:
            for key, _ in pairs:
                if type(key) is not str or not key.isidentifier():
                    break
            else:
                self.left -= len(pairs) + CONTAINER_COST
                return {key: self.value(value, None) for key, value in pairs}
        entries, end = self._some_entries(pairs, 0, at)
        if end == len(pairs):
            return self.as_object(entries)
        rest = self._folded(lambda start: self._some_entries(pairs, start, at), end, len(pairs))
        return {"$dict": [*entries, [rest, None]]}

    def _unless_an_id(self, key: object) -> object:
        """Mask a key by which an object keeps track of other objects or of threads."""
        is_id = type(key) is int and (self._objects or self.is_in_object) and key in ADDRESSES
        return _SOME_ID if is_id else key

    def _some_entries(
        self, pairs: Pairs, start: int, at: FieldPosition | None
    ) -> tuple[list[Tree], int]:
        entries, end = [], start
        for key, value in pairs[start : start + max(self.left, 0)]:
            end += 1
            if at is None and type(key) is int and 0 <= key < _GREATEST_INT:
                entries.append((key, self.value(value, None)))
            elif entry := self.entry(self._unless_an_id(key), value, at):
                entries.append(entry)
            if self.left < 0:
                break
        self.left -= end - start + CONTAINER_COST
        return entries, end

    def record(self, head: dict[str, Tree], fields: Pairs, at: FieldPosition | None) -> Tree:
        if fields and self.left < 0:
            head["$fields"] = self._folded(lambda _: ([self._fields(fields, at)], 1), 0, 1)
        elif fields:
            tree = self._fields(fields, at)
            head.update({"$fields": tree} if "$dict" in tree else tree)
        return head

    def _fields(self, fields: Pairs, at: FieldPosition | None) -> dict[str, Tree]:
        self.left -= len(fields) + CONTAINER_COST
        entries = [entry for name, value in fields if (entry := self.entry(name, value, at))]
        tree = self.as_object(entries)
        if "$dict" in tree:
            return tree
        return {marked_if_private(name): value for name, value in tree.items()}

    def attributes(
        self,
        head: dict[str, Tree],
        value: object,
        read: Callable[[], Pairs],
        at: FieldPosition | None,
    ) -> Tree:
        is_deep = self._objects >= WHOLE_OBJECTS
        if is_deep and not self._shows_now(value):
            return head
        fields, only_public = read(), is_deep or self._public_only
        self._objects += 1
        try:
            if self.shared.is_narrow:
                order = order_of(value, fields, only_public=only_public)
                return self._in_two_parts(head, fields, order, at)
            return self.record(
                head, public_attributes(value, fields) if only_public else fields, at
            )
        finally:
            self._objects -= 1

    def namespace(
        self, head: dict[str, Tree], value: object, fields: Pairs, at: FieldPosition | None
    ) -> Tree:
        if not self.shared.is_narrow:
            return self.record(head, fields, at)
        return self._in_two_parts(head, fields, order_of(value, fields, keeps_all=True), at)

    def _in_two_parts(
        self, head: dict[str, Tree], fields: Pairs, order: Order, at: FieldPosition | None
    ) -> Tree:
        if order.public.positions:
            self._add_part(head, fields, order.public, at)
        if not order.private.positions:
            return head
        was_private, self._is_private = self._is_private, True
        try:
            tree = self._add_part({}, fields, order.private, at)
        finally:
            self._is_private = was_private
        if "$fields" in tree and "$fields" in head:  # Both are folded.
            tree = {"$fields": [head["$fields"], tree["$fields"]]}
        return head | in_order_of_values(tree)

    def _add_part(
        self, tree: dict[str, Tree], fields: Pairs, part: Part, at: FieldPosition | None
    ) -> Tree:
        """Do what `record` does. Most of a trace passes here, so the usual values take no call."""
        if at is not None or part.keyed is None or self.left < 0:
            return self.record(tree, [fields[position] for position in part.positions], at)
        self.left -= len(part.keyed) + CONTAINER_COST
        for key, position in part.keyed:
            value = fields[position][1]
            kind = type(value)
            if (
                value is None
                or kind is bool
                or (kind is int and 0 <= value < _GREATEST_INT)
                or (kind is float and -_GREATEST_FLOAT < value < _GREATEST_FLOAT)
            ):
                tree[key] = value
            elif kind is list and not value and len(self.open) <= self.deepest:
                self.left -= CONTAINER_COST
                tree[key] = []
            else:
                tree[key] = self.text(value) if kind is str else self.value(value, None)
        return tree

    def plain_object(self, kind: PlainClass, value: object, at: FieldPosition | None) -> Tree:
        if type(value) is HashedData:
            return {"$digest": self.shared.digests.of_data(value.blocks)}
        key = id(value), self._objects, self._services, self._follows_objects, self._is_private
        if at is None and self.left >= 0 and key in self._large_objects:
            tree, cost, _ = self._large_objects[key]
            self.left -= cost
            return tree
        known, shown, left = len(self._unseen), len(self._shown), self.left
        head = {"$object": self.name(kind.name)}
        is_service = kind.is_service and self.shared.is_narrow
        if is_service and self._is_private:
            return head
        if self._services >= _SHOWN_SERVICES or (is_service and holds_a_lock(kind.read(value))):
            self.note_unseen(type(value))
            return head
        is_part_of_a_service = self._services and kind.is_library and not kind.has_equality

        def read() -> Pairs:
            fields = without_typing(kind.read(value))
            return public_attributes(value, fields) if is_part_of_a_service else fields

        self._services += kind.is_service
        try:
            tree = self.attributes(head, value, read, at)
        finally:
            self._services -= kind.is_service
        # A tree that shows a deep object for the first time would be another one the next time.
        if left - _LARGE_OBJECT > self.left >= 0 and shown == len(self._shown):
            self._large_objects[key] = tree, left - self.left, value
        # The standard library's native objects, as parts of others, are mostly their machinery.
        if kind.hides_content and not (kind.is_standard and self._objects):
            self.note_unseen(type(value))
        elif kind.is_library and len(self._unseen) > known:
            self.note_unseen(type(value), since=known)  # Its users know it, and not its parts.
        return tree

    def _shows_now(self, value: object) -> bool:
        """Return True the first time that the test meets a deep object.

        Objects refer to each other widely. Otherwise each event would hold the whole heap.
        """
        identity = id(value)
        if not self._follows_objects or identity in self._shown:
            return False
        earlier = self.shared.shown_objects.get(identity)
        if earlier is not None and earlier() is value:
            return False
        self._shown[identity] = value
        return True
