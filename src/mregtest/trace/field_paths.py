"""Field paths such as `result.items[2].id`, and the patterns that `ignore` matches them with."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from json import loads
from typing import TypeAlias

from mregtest.trace.display import show
from mregtest.trace.tree import Tree, quote, text_of

# A name, an index or whole-number key, or the text of any other key. Only wildcards match the last.
Segment: TypeAlias = str | int | tuple[str]
MEMBER: Segment = ("*",)

_NAME = r"""[^\s.\[\]"'*]+"""
_TOKEN = (
    r"""(?P<dot>\.?)(?:(?P<name>[^\s.\[\]"']+(?:\ +[^\s.\[\]"']+)*)"""
    r"""|\[(?:(?P<index>\*|-?[0-9]+)|(?P<double>"(?:[^"\\]|\\.)*")|'(?P<single>[^']*)')\])"""
)
_ANY_DEPTH, _ANY_SEGMENT, _ANY_INDEX = object(), object(), object()
_REMEMBERED_SEGMENTS = 4096
_LONGEST_NAME = 160


def key_segment(key: Tree) -> Segment:
    """Return the segment that leads to a dictionary's value with this key."""
    if (text := text_of(key)) is not None:
        return text
    return key if type(key) is int else (show(key, 60),)


def format_path(event: str, segments: Iterable[Segment]) -> str:
    bare = all(re.fullmatch(_NAME, part) for part in event.split("."))
    return (event if bare else f"[{quote(event)}]") + "".join(map(_format_segment, segments))


def _format_segment(segment: Segment) -> str:
    if isinstance(segment, str):
        if len(segment) > _LONGEST_NAME:
            segment = segment[:_LONGEST_NAME] + "..."
        return f".{segment}" if re.fullmatch(_NAME, segment) else f"[{quote(segment)}]"
    return f"[{segment if isinstance(segment, int) else segment[0]}]"


def parse_pattern(pattern: str) -> tuple[object, ...]:
    """Return the parts of an `ignore` pattern. Raise ValueError if it is malformed."""
    parts: list[object] = []
    position = 0
    while position < len(pattern):
        token = re.compile(_TOKEN).match(pattern, position)
        if token is None or bool(token["dot"]) != bool(parts and token["name"]):
            raise _malformed(pattern, f"is malformed at character {position + 1}")
        try:
            parts.append(_part(token))
        except ValueError:
            raise _malformed(pattern, f"is malformed in {token[0]!r}") from None
        position = token.end()
    if all(part is _ANY_DEPTH or part is _ANY_SEGMENT for part in parts):
        raise _malformed(pattern, "names no field")
    return tuple(parts)


def _malformed(pattern: str, fault: str) -> ValueError:
    return ValueError(
        f"the ignore pattern {pattern!r} {fault}. Write a field path such as 'ack.window', "
        """'items[*].id', '**.request_id' or 'file["out/log.txt"]'."""
    )


def _part(token: re.Match[str]) -> object:
    """Return what one token matches: a name, an index, a regular expression or a wildcard."""
    if index := token["index"]:
        return _ANY_INDEX if index == "*" else int(index)
    if token["double"]:
        return loads(token["double"])
    if (name := token["name"]) is None:
        return token["single"]
    if name in ("*", "**"):
        return _ANY_SEGMENT if name == "*" else _ANY_DEPTH
    if "**" in name:
        raise ValueError(name)
    return re.compile(".*".join(map(re.escape, name.split("*"))), re.S) if "*" in name else name


def _matches(part: object, segment: Segment) -> bool:
    if part is _ANY_INDEX:
        return not isinstance(segment, str)
    if isinstance(part, re.Pattern):
        return isinstance(segment, str) and part.fullmatch(segment) is not None
    return part is _ANY_SEGMENT or part == segment


class FieldPosition:
    """How far each pattern has matched on the way to a field.

    `progress` holds pairs of a pattern's number and the count of its parts that have matched. Where
    no pattern can match any more, the position is None.
    """

    __slots__ = ("_ignore", "_next", "ignored", "progress")

    def __init__(self, ignore: Ignore, progress: frozenset[tuple[int, int]], ignored: bool) -> None:
        self._ignore = ignore
        self._next: dict[Segment, FieldPosition | None] = {}
        self.progress = progress
        self.ignored = ignored

    def below(self, segment: Segment) -> FieldPosition | None:
        """Return the position one segment further into the value."""
        if type(segment) is int and segment not in self._ignore.indexes:
            segment = MEMBER
        if segment in self._next:
            return self._next[segment]
        place = self._ignore.place(self._ignore.advance(self.progress, segment))
        if len(self._next) < _REMEMBERED_SEGMENTS:
            self._next[segment] = place
        return place


class Ignore:
    """A set of `ignore` patterns, which are matched segment by segment while a value is encoded."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._texts = tuple(dict.fromkeys(patterns))
        self._patterns = [parse_pattern(text) for text in self._texts]
        self._matched: set[int] = set()
        self._places: dict[frozenset[tuple[int, int]], FieldPosition] = {}
        self._events: dict[str, FieldPosition | None] = {}
        self.indexes = {part for parts in self._patterns for part in parts if type(part) is int}

    def unmatched(self) -> tuple[str, ...]:
        """Return the patterns that have matched no field so far."""
        return tuple(text for number, text in enumerate(self._texts) if number not in self._matched)

    def event(self, name: str) -> FieldPosition | None:
        """Return the position of an event's payload."""
        if name not in self._events:
            start = dotted = self._skipping((number, 0) for number in range(len(self._texts)))
            for part in name.split("."):
                dotted = self.advance(dotted, part)
            self._events[name] = self.place(start | dotted | self.advance(start, name))
        return self._events[name]

    def advance(
        self, progress: Iterable[tuple[int, int]], segment: Segment
    ) -> frozenset[tuple[int, int]]:
        """Return the progress of the patterns after one more segment."""
        after = []
        for number, done in progress:
            for part in self._patterns[number][done : done + 1]:
                if part is _ANY_DEPTH:
                    after.append((number, done))
                elif _matches(part, segment):
                    after.append((number, done + 1))
        return self._skipping(after)

    def _skipping(self, progress: Iterable[tuple[int, int]]) -> frozenset[tuple[int, int]]:
        """Return the progress, with what follows when a `**` stands for no segment at all."""
        found = set()
        for number, done in progress:
            found.add((number, done))
            while self._patterns[number][done : done + 1] == (_ANY_DEPTH,):
                done += 1
                found.add((number, done))
        return frozenset(found)

    def place(self, progress: frozenset[tuple[int, int]]) -> FieldPosition | None:
        """Return the one position with this progress, and note the patterns that it completes."""
        if progress and progress not in self._places:
            whole = {number for number, done in progress if done == len(self._patterns[number])}
            self._matched |= whole
            self._places[progress] = FieldPosition(self, progress, bool(whole))
        return self._places.get(progress)
