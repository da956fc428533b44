"""The types for what the experiments find: lines, stacks and sites."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os.path import realpath
from typing import Any, NamedTuple

_CALLERS = 4

Note = dict[str, Any]


class SourceLine(NamedTuple):
    """One line of one file."""

    path: str  # A real path.
    line: int


Stack = tuple[SourceLine, ...]  # Innermost first.


def stack_in(note: Note) -> Stack:
    """Return the stack that a note holds, with real paths."""
    return tuple(SourceLine(realpath(path), line) for path, line in note["stack"])


@dataclass(frozen=True)
class FaultySite:
    """An expression that an experiment has shown to carry the difference."""

    axis: str
    stack: Stack
    span: tuple[int, ...]  # Line, column, end line and end column, as `ast` counts them.
    use: str  # "call", or what is done with a set or an address.
    sort_key: str | None = None  # The `key=` for the set: "" if it needs none, None if none fits.
    mixed: bool = False  # Whether its value is sometimes not a set.


@dataclass
class SiteFinding:
    """Where one cause enters a scenario."""

    stacks: list[Stack] = field(default_factory=list)  # Likeliest first.
    faulty_sites: list[FaultySite] = field(default_factory=list)
    state_keys: list[str] = field(default_factory=list)  # What keeps state between calls.
    complete: bool = False  # Whether holding these sites removed the whole difference.
    remark: str = ""


def ranked(stacks: Sequence[Stack]) -> list[Stack]:
    """Return each site once, and then its callers, which often left out an argument."""
    callers = (stack[depth:] for depth in range(1, 1 + _CALLERS) for stack in stacks)
    return distinct([*stacks, *callers])


def distinct(stacks: Iterable[Stack]) -> list[Stack]:
    """Return the first stack for each innermost line, and drop empty stacks."""
    found: dict[SourceLine, Stack] = {}
    for stack in filter(None, stacks):
        found.setdefault(stack[0], stack)
    return list(found.values())
