"""Decides whether an entry of the gate holds, and says what differs if it does not."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest

from mregtest.model.comparison.divergence import event_divergence, first_divergence
from mregtest.model.gate.lock import GateEntry, StoredTrace
from mregtest.model.private_names import without_private_names
from mregtest.model.trace import Divergence, group_of
from mregtest.model.verdicts import Changed, Errored, Unstable
from mregtest.model.world import FIRST_FURTHER_SCHEDULE, World

TraceLines = Callable[[str], Iterator[bytes]]

_MARKED_EVENTS = 400
_MARK_LENGTH = 4
_STORED_BYTES = 4000  # Of a whole trace, or else of each event that a mutant changes.
_NOT_STORED = "<another value, which the lock does not hold>"


@dataclass(frozen=True)
class Observation:
    """What one scenario did in one world."""

    hash: str | None  # None if it did not run to its end.
    problem: str | None = None  # Why it did not pass, as a sentence about it.
    is_gone: bool = False
    exits_badly: bool = False  # It is a command, and its exit code is not 0.


@dataclass(frozen=True)
class GateFailure:
    """Why an entry does not hold."""

    verdict: Unstable | Changed | Errored
    world: World


def failure_of(
    entry: GateEntry, seen: Mapping[World, Observation], lines: TraceLines
) -> GateFailure | None:
    """Return the first way in which the entry does not hold in these worlds, or None."""
    for world, one in seen.items():
        # A command's exit code is part of its trace, so a stored one says whether it is right.
        if one.problem and not (one.exits_badly and entry.stored):
            return GateFailure(Errored(f"in world {world}, {one.problem}"), world)
    (plain, first), *others = seen.items()
    for world, one in () if entry.varies else others:
        if first.hash and one.hash and one.hash != first.hash:
            expected = lines(first.hash)
            is_further = world.index >= FIRST_FURTHER_SCHEDULE
            if is_further:  # Such a run leaves out the events of a test's other threads.
                expected = (line for line in expected if not group_of(line))
            divergence = first_divergence(expected, lines(one.hash), run=world.index)
            if is_further and divergence is None:
                continue
            reason = f"its trace in world {world} is not the one in world {plain}."
            return GateFailure(Unstable((), world, divergence, reason), world)
    for world, one in seen.items():
        stored = entry.stored.get(str(world))
        if stored and one.hash and one.hash != stored.hash:
            divergence = divergence_from_stored(stored, lines(one.hash), world.index)
            reason = f"its trace in world {world} is not the stored one."
            return GateFailure(Changed(divergence, reason), world)
    return None


def _mark(line: bytes) -> str:
    return f"{zlib.crc32(without_private_names(line.rstrip())) & 0xFFFF:04x}"


def stored_trace(digest: str, trace: Iterable[bytes], wanted: Iterable[int]) -> StoredTrace:
    """Return what the lock holds of a trace: all of a short one, or else the wanted events."""
    lines = [line.rstrip() for line in trace]
    kept = range(len(lines)) if sum(map(len, lines)) <= _STORED_BYTES else sorted({*wanted})
    events = {
        index: lines[index].decode(errors="backslashreplace")
        for index in kept
        if index < len(lines) and len(lines[index]) <= _STORED_BYTES
    }
    marks = "" if len(events) == len(lines) else "".join(map(_mark, lines[:_MARKED_EVENTS]))
    return StoredTrace(digest, marks, events)


def divergence_from_stored(
    stored: StoredTrace, trace: Iterable[bytes], run: int
) -> Divergence | None:
    """Return the first difference that the stored part of a trace shows."""
    if not stored.marks:
        return first_divergence((line.encode() for line in stored.events.values()), trace, run=run)
    starts = range(0, len(stored.marks), _MARK_LENGTH)
    marks = [stored.marks[start : start + _MARK_LENGTH] for start in starts]
    for index, (mark, line) in enumerate(zip_longest(marks, trace)):
        if index in stored.events:
            expected = [stored.events[index].encode()]
            if found := first_divergence(
                expected, filter(None, [line]), run=run, first_event=index
            ):
                return found
        elif index < _MARKED_EVENTS and mark != (line and _mark(line)):
            found = event_divergence(None, line, run=run, event=index)
            return replace(found, expected=_NOT_STORED) if mark else found
    return None
