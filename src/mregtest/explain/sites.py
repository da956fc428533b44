"""The types for what the experiments find: lines, stacks and sites."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from os.path import realpath
from pathlib import Path
from typing import Any, NamedTuple

from mregtest.explain.in_worker.frames import package_of
from mregtest.interpreter.rewriter import Function

_CALLERS = 4

Note = dict[str, Any]


class SourceLine(NamedTuple):
    """One line of one file."""

    path: str  # A real path.
    line: int


Stack = tuple[SourceLine, ...]  # Innermost first.


def stack_in(note: Note, name: str = "stack") -> Stack:
    """Return the stack that a note holds, with real paths."""
    return tuple(SourceLine(realpath(path), line) for path, line in note[name])


@dataclass(frozen=True)
class FaultySite:
    """An expression that an experiment has shown to carry the difference."""

    axis: str
    stack: Stack
    span: tuple[int, ...]  # Line, column, end line and end column, as `ast` counts them.
    use: str  # "call", or what is done with a set or an address.
    sort_key: str | None = None  # The `key=` for the set: "" if it needs none, None if none fits.
    mixed: bool = False  # Whether its value is sometimes not a set.
    origin: Stack = ()  # Where its set, lazy query or generator was made.


@dataclass
class SiteFinding:
    """Where one cause enters a scenario."""

    stacks: list[Stack] = field(default_factory=list)  # Likeliest first.
    faulty_sites: list[FaultySite] = field(default_factory=list)
    state_keys: list[str] = field(default_factory=list)  # What keeps state between calls.
    complete: bool = False  # Whether holding these sites removed the whole difference.
    remark: str = ""


def ranked(stacks: Sequence[Stack]) -> list[Stack]:
    """Return each site once, and then its callers, which often left out an argument.

    For a site inside a framework, the first caller is the line that entered the framework.
    """
    entries = [_entry(stack) for stack in stacks]
    callers = (stack[depth:] for depth in range(1, 1 + _CALLERS) for stack in stacks)
    return distinct([*stacks, *entries, *callers])


def _entry(stack: Stack) -> Stack:
    """Return the part of a stack outside the site's package, unless that is only the scenario."""
    outside = (stack[depth:] for depth, place in enumerate(stack) if not is_near(place, stack[0]))
    entry = next(outside, ())
    return () if entry and is_near(entry[0], stack[-1]) else entry


def is_near(place: SourceLine, other: SourceLine) -> bool:
    """Return True if two lines are in the same top-level package or module."""
    return package_of(place.path) == package_of(other.path)


def callers_under_test(stacks: Sequence[Stack]) -> list[Stack]:
    """Return the callers that `ranked` gives, without those in the file of the scenario itself."""
    callers = ranked(stacks)[len(distinct(stacks)) :]
    return [stack for stack in callers if stack[0].path != stack[-1].path]


def function_of(place: SourceLine) -> SourceLine:
    """Return the first line of the innermost function around a line, or line 0 if there is none."""
    starts = [first for first, last in _functions_in(place.path) if first <= place.line <= last]
    return SourceLine(place.path, max(starts, default=0))


@cache
def _functions_in(path: str) -> list[tuple[int, int]]:
    try:
        nodes = ast.walk(ast.parse(Path(path).read_bytes()))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    return [(node.lineno, node.end_lineno or 0) for node in nodes if isinstance(node, Function)]


def distinct(stacks: Iterable[Stack]) -> list[Stack]:
    """Return the first stack for each innermost line, and drop empty stacks."""
    found: dict[SourceLine, Stack] = {}
    for stack in filter(None, stacks):
        found.setdefault(stack[0], stack)
    return list(found.values())
