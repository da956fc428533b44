"""Encodes a test's values as format 1 of its trace held them.

This is how a record or a packet in that format is still checked: the test runs once more, and
must give the stored hash. Format 1 cuts a large value short, keeps private names in the hash, and
reads data frames and iterators as plain objects.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from blake3 import blake3

from mregtest.trace.encoding.addresses import without_addresses
from mregtest.trace.encoding.kinds import format_one_handler_for
from mregtest.trace.encoding.lenient import WHOLE_OBJECTS, WHOLE_TEXT, LenientWalk
from mregtest.trace.encoding.plain_classes import PlainClass
from mregtest.trace.encoding.raw import Pairs, attribute_reader, class_name
from mregtest.trace.encoding.walk import CHARACTERS_PER_VALUE, CONTAINER_COST, Walk
from mregtest.trace.field_paths import MEMBER, FieldPosition
from mregtest.trace.tree import Tree, dumps


class FormatOneWalk(LenientWalk):
    """One pass over the payload of one event, in format 1."""

    deepest = 39
    handler_for = staticmethod(format_one_handler_for)
    record = Walk.record

    def name(self, name: str) -> str:
        return name

    def too_deep(self, value: object) -> Tree:
        return {"$cut": class_name(type(value))}

    def text(self, value: str) -> Tree:
        value = without_addresses(value)
        if len(value) >= CHARACTERS_PER_VALUE and (len(value) > WHOLE_TEXT or self.left < 0):
            return {"$digest": blake3(value.encode(errors="surrogatepass")).hexdigest()}
        return super().text(value)

    def base64(self, value: bytes) -> Tree:
        if len(value) > WHOLE_TEXT or self.left < 0:
            return {"$digest": blake3(value).hexdigest()}
        return super().base64(value)

    def listed_array(self, array: Any) -> Any:
        is_cut = array.size > max(self.left, self.listed_elements)
        return (array.flat[: max(self.left, 0)] if is_cut else array).tolist()

    def _kept(self, count: int) -> int:
        """Count a container against the event's size, and return how many of its items are kept."""
        fits = count + CONTAINER_COST <= self.left
        kept = count if fits else min(count, max(self.left, 0) // 2)
        self.left -= kept + CONTAINER_COST
        return kept

    def items(self, values: Sequence[Any], at: FieldPosition | None) -> list[Tree]:
        kept = values[: self._kept(len(values))]
        trees = [self.element(value, at and at.below(index)) for index, value in enumerate(kept)]
        return [*trees, {"$cut": len(values) - len(kept)}] if len(kept) < len(values) else trees

    def members(self, values: list[Any], at: FieldPosition | None) -> list[Tree]:
        if len(values) > max(self.left, 0):
            return [{"$cut": len(values)}]
        left = self.left - len(values) - CONTAINER_COST
        share, trees = left // max(len(values), 1), []
        for value in values:
            self.left = share
            trees.append(self.element(value, at and at.below(MEMBER)))
            left -= share - self.left
        self.left = left
        return sorted(trees, key=dumps)

    def mapping(self, pairs: Pairs, at: FieldPosition | None) -> dict[str, Tree]:
        kept = pairs[: self._kept(len(pairs))]
        entries = [entry for key, value in kept if (entry := self.entry(key, value, at))]
        if len(kept) < len(pairs):
            entries.append(({"$cut": len(pairs) - len(kept)}, None))
        return self.as_object(entries)

    def attributes(
        self,
        head: dict[str, Tree],
        value: object,
        read: Callable[[], Pairs],
        at: FieldPosition | None,
    ) -> Tree:
        return head if self._objects >= WHOLE_OBJECTS else super().attributes(head, value, read, at)

    def plain_object(self, kind: PlainClass, value: object, at: FieldPosition | None) -> Tree:
        kind = kind._replace(read=attribute_reader(type(value)), is_service=False)
        return super().plain_object(kind, value, at)
