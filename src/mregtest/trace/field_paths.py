"""Field paths such as `result.items[2].id`, and the patterns that `ignore` matches them with."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from json import loads
from typing import TypeAlias

from mregtest.trace.display import show
from mregtest.trace.tree import Tree, quote, text_of

# A name, an index or whole-number key, or the text of any other key. Only wildcards match the last.
Step: TypeAlias = str | int | tuple[str]
MEMBER: Step = ("*",)

_NAME = r"""[^\s.\[\]"'*]+"""
_TOKEN = (
    r"""(?P<dot>\.?)(?:(?P<name>[^\s.\[\]"']+(?:\ +[^\s.\[\]"']+)*)"""
    r"""|\[(?:(?P<index>\*|-?[0-9]+)|(?P<double>"(?:[^"\\]|\\.)*")|'(?P<single>[^']*)')\])"""
)
_ANY_DEPTH, _ANY_STEP, _ANY_INDEX = object(), object(), object()
_REMEMBERED_STEPS = 4096
_LONGEST_NAME = 160


def key_step(key: Tree) -> Step:
    """Return the step that leads to a dictionary's value with this key."""
    if (text := text_of(key)) is not None:
        return text
    return key if type(key) is int else (show(key, 60),)


def format_path(event: str, steps: Iterable[Step]) -> str:
    bare = all(re.fullmatch(_NAME, part) for part in event.split("."))
    return (event if bare else f"[{quote(event)}]") + "".join(map(_format_step, steps))


def _format_step(step: Step) -> str:
    if isinstance(step, str):
        if len(step) > _LONGEST_NAME:
            step = step[:_LONGEST_NAME] + "..."
        return f".{step}" if re.fullmatch(_NAME, step) else f"[{quote(step)}]"
    return f"[{step if isinstance(step, int) else step[0]}]"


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
    if all(part is _ANY_DEPTH or part is _ANY_STEP for part in parts):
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
        return _ANY_STEP if name == "*" else _ANY_DEPTH
    if "**" in name:
        raise ValueError(name)
    return re.compile(".*".join(map(re.escape, name.split("*"))), re.S) if "*" in name else name


def _matches(part: object, step: Step) -> bool:
    if part is _ANY_INDEX:
        return not isinstance(step, str)
    if isinstance(part, re.Pattern):
        return isinstance(step, str) and part.fullmatch(step) is not None
    return part is _ANY_STEP or part == step


class FieldPosition:
    """How far each pattern has matched on the way to a field.

    `progress` holds pairs of a pattern's number and the count of its parts that have matched. Where
    no pattern can match any more, the position is None.
    """

    __slots__ = ("_ignore", "_next", "ignored", "progress")

    def __init__(self, ignore: Ignore, progress: frozenset[tuple[int, int]], ignored: bool) -> None:
        self._ignore = ignore
        self._next: dict[Step, FieldPosition | None] = {}
        self.progress = progress
        self.ignored = ignored

    def step(self, step: Step) -> FieldPosition | None:
        """Return the position one step further into the value."""
        if type(step) is int and step not in self._ignore.indexes:
            step = MEMBER
        if step in self._next:
            return self._next[step]
        place = self._ignore.place(self._ignore.advance(self.progress, step))
        if len(self._next) < _REMEMBERED_STEPS:
            self._next[step] = place
        return place


class Ignore:
    """A set of `ignore` patterns, which are matched step by step while a value is encoded."""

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
        self, progress: Iterable[tuple[int, int]], step: Step
    ) -> frozenset[tuple[int, int]]:
        """Return the progress of the patterns after one more step."""
        after = []
        for number, done in progress:
            for part in self._patterns[number][done : done + 1]:
                if part is _ANY_DEPTH:
                    after.append((number, done))
                elif _matches(part, step):
                    after.append((number, done + 1))
        return self._skipping(after)

    def _skipping(self, progress: Iterable[tuple[int, int]]) -> frozenset[tuple[int, int]]:
        """Return the progress, with what follows when a `**` stands for no step at all."""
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
