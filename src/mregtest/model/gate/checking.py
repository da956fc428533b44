"""Decides whether an entry of the gate holds, and says what differs if it does not."""

from collections.abc import Mapping
from dataclasses import dataclass

from mregtest.model.comparison.divergence import first_divergence
from mregtest.model.gate.lock import GateEntry
from mregtest.model.gate.stored_fields import divergence_from_stored, fields_in, has_hash
from mregtest.model.trace import TraceLines, group_of
from mregtest.model.verdicts import Changed, Errored, Unstable
from mregtest.model.world import FIRST_FURTHER_SCHEDULE, World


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
        if stored and one.hash and not has_hash(stored, one.hash):
            fields = list(fields_in(enumerate(lines(one.hash)), entry.kind))
            divergence = divergence_from_stored(stored, fields, world.index)
            reason = f"its trace in world {world} is not the stored one."
            reason += "" if divergence else " The lock does not hold the field that differs."
            return GateFailure(Changed(divergence, reason), world)
    return None
