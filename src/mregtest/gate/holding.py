"""Decides whether an entry of the gate holds, and says what differs if it does not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mregtest.gate.fields import Field, TraceFields, descend, digest_of, leaves, segments_of
from mregtest.gate.lock import GateEntry, GuardedMutant, StoredTrace, StoredValue
from mregtest.gate.pins import holds, present
from mregtest.replay.verdicts import Changed, Errored, Unstable
from mregtest.trace.comparison.divergence import MISSING, first_divergence
from mregtest.trace.lines import THREAD_PREFIX, Divergence, group_of
from mregtest.trace.tree import dumps
from mregtest.worlds.world import FIRST_FURTHER_SCHEDULE, World

Traces = Callable[[str], TraceFields]  # By the trace's hash.

_NOT_STORED = "<another value, of which the lock holds only a digest>"


@dataclass(frozen=True)
class Observation:
    """What one scenario did in one world."""

    world: World
    hashes: tuple[str, ...] = ()  # Of each call that ran to its end.
    problem: str | None = None  # Why it did not pass, as a sentence about it.
    is_gone: bool = False  # It is lost or skipped, so it shows nothing about the code.

    def compared(self, guards: Sequence[GuardedMutant]) -> tuple[str, ...]:
        """Return the calls that count for these guards. A later one does only in their worlds."""
        if any(not guard.world for guard in guards):
            return self.hashes[-1:]
        is_own = any(guard.world == str(self.world) for guard in guards)
        return self.hashes if is_own else self.hashes[:1]


@dataclass(frozen=True)
class GateFailure:
    """One way in which an entry does not hold."""

    verdict: Unstable | Changed | Errored
    world: World
    divergence: Divergence | None
    guard: GuardedMutant | None = None  # The one whose pin has moved.
    is_as_mutant: bool = False  # The field has the value that the mutant gave it.


def failures_of(
    entry: GateEntry, seen: Sequence[Observation], traces: Traces, salt: str
) -> Iterator[GateFailure]:
    """Yield each way in which the entry does not hold. The plain world comes first in `seen`."""
    plain = seen[0]
    for one in seen:
        if one.problem:
            found = _between(plain, one, one.hashes[-1:], traces)
            pins = (failure.divergence for failure in _moved_pins(entry, [one], traces, salt))
            found = found or next(pins, None) if one.hashes else None
            ending = Divergence(one.world.index, 0, "outcome", "it passes", one.problem)
            verdict = Errored(f"in world {one.world}, {one.problem}")
            yield GateFailure(verdict, one.world, None if one.is_gone else found or ending)
    comparing = [guard for guard in entry.guards if guard.compares]
    for one in seen[1:] if comparing else ():
        if found := _between(plain, one, one.compared(comparing), traces):
            reason = f"its trace in world {one.world} is not the one in world {plain.world}."
            yield GateFailure(Unstable((), one.world, found, reason), one.world, found)
    yield from _moved_pins(entry, seen, traces, salt)
    for one in seen:
        stored = entry.stored.get(str(one.world))
        for digest in one.hashes[-1:]:
            if stored and stored.hash != digest_of(digest, stored.salt, 16):
                found = _from_stored(stored, traces(digest), one.world.index)
                reason = f"its trace in world {one.world} is not the stored one."
                reason += "" if found else " The lock does not hold the field that differs."
                yield GateFailure(Changed(found, reason), one.world, found)


def _between(
    plain: Observation, other: Observation, hashes: Sequence[str], traces: Traces
) -> Divergence | None:
    for digest in (one for one in hashes if plain.hashes and one != plain.hashes[0]):
        expected = traces(plain.hashes[0]).lines
        if _leaves_out_threads(other):
            expected = [line for line in expected if not group_of(line)]
        if found := first_divergence(expected, traces(digest).lines, run=other.world.index):
            return found
    return None


def _leaves_out_threads(seen: Observation) -> bool:
    return seen.world.index >= FIRST_FURTHER_SCHEDULE


def _moved_pins(
    entry: GateEntry, seen: Sequence[Observation], traces: Traces, salt: str
) -> Iterator[GateFailure]:
    for guard in entry.guards:
        if (pin := guard.pin) is None:
            continue
        is_of_thread = pin.field.startswith(THREAD_PREFIX)
        usable = [one for one in seen if not (is_of_thread and _leaves_out_threads(one))]
        for one, digest in [(call, digest) for call in usable for digest in call.compared([guard])]:
            field, value = present(pin, traces(digest), salt)
            if holds(pin, value):
                continue
            found = _divergence(field, pin.field, pin.value, one.world.index)
            verdict: Changed | Unstable = Changed(found, "a pinned field has changed.")
            if one is not seen[0] or digest != one.hashes[0]:
                reason = f"a pinned field has another value in world {one.world}."
                verdict = Unstable((), one.world, found, reason)
            yield GateFailure(verdict, one.world, found, guard, repr(value) == repr(pin.becomes))
            break


def _divergence(field: Field | None, path: str, value: StoredValue | None, run: int) -> Divergence:
    expected = MISSING if value is None else _NOT_STORED if isinstance(value, str) else repr(value)
    if field is None:
        return Divergence(run, 0, path, expected, MISSING)
    return Divergence(run, field.event, field.shown_path, expected, field.shown_value)


def _from_stored(stored: StoredTrace, trace: TraceFields, run: int) -> Divergence | None:
    """Return the first difference that the stored fields of a whole trace show, if any."""
    known = set()
    for key, value in stored.fields.items():
        index, _, path = key.partition(" ")
        event, *segments = segments_of(path)
        start = trace.event(int(index)) if int(index) < len(trace.lines) else None
        is_there = start and start.path[0].is_spelled(event, stored.salt)
        field = next(descend(start, segments, stored.salt), None) if start and is_there else None
        if field is None or repr(field.stored_value(stored.salt, key)) != repr(value):
            return _divergence(field, path, value, run)
        known.add((field.event, dumps(field.segments)))
    events = map(trace.event, range(len(trace.lines) * stored.has_all_fields))
    for field in (field for event in events for field in leaves(event)):
        if (field.event, dumps(field.segments)) not in known:
            return _divergence(field, "", None, run)
    return None
