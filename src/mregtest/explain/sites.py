"""What the experiments find."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os.path import realpath
from typing import Any, NamedTuple

_CALLERS = 4

Note = dict[str, Any]


class SourceLine(NamedTuple):
    path: str  # A real path.
    line: int


Stack = tuple[SourceLine, ...]  # Innermost first.


def stack_in(note: Note) -> Stack:
    return tuple(SourceLine(realpath(path), line) for path, line in note["stack"])


@dataclass(frozen=True)
class Culprit:
    """An expression that an experiment has shown to carry the difference."""

    axis: str
    stack: Stack
    span: tuple[int, ...]  # Line, column, end line and end column, as `ast` counts them.
    use: str  # "call", or what is done with a set or an address.
    sort_key: str | None = None  # What sorts the set: "" for nothing more, None if nothing does.
    mixed: bool = False  # It is not always a set.


@dataclass
class SiteFinding:
    """Where one cause enters a scenario."""

    stacks: list[Stack] = field(default_factory=list)  # Likeliest first.
    culprits: list[Culprit] = field(default_factory=list)
    holders: list[str] = field(default_factory=list)  # What keeps state between calls.
    complete: bool = False  # Holding these still was shown to remove the whole difference.


def ranked(stacks: Sequence[Stack]) -> list[Stack]:
    """Each site once, and then its callers: the fault is often an argument that one left out."""
    callers = (stack[depth:] for depth in range(1, 1 + _CALLERS) for stack in stacks)
    return distinct([*stacks, *callers])


def distinct(stacks: Iterable[Stack]) -> list[Stack]:
    found: dict[SourceLine, Stack] = {}
    for stack in filter(None, stacks):
        found.setdefault(stack[0], stack)
    return list(found.values())
