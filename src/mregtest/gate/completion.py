"""Completes an entry whose guards are proved."""

from collections.abc import Iterable
from dataclasses import replace

from mregtest.gate.entry_runs import EntryRuns
from mregtest.gate.lock import GateEntry, GuardedMutant
from mregtest.gate.sources import GateSources

_FEW_STEPS = 10_000


def proved_entry(
    runs: EntryRuns, sources: GateSources, name: str, guards: Iterable[GuardedMutant]
) -> GateEntry:
    """Return an entry with these guards, its limits, and what it was proved on."""
    entry = runs.entries[name].guarding(*sorted(guards, key=lambda one: (one.place, one.id)))
    run = runs.run(name, runs.world(name))
    assert run is not None
    steps = max(call["steps"] for call in run.sequence)
    seconds = max(call["seconds"] for call in run.sequence)
    return replace(
        entry,
        # Steps are rounded down, so that a mutant which the judge stopped is stopped here too.
        steps=2 ** (steps.bit_length() - 1) if steps > _FEW_STEPS else 0,
        seconds=10 ** len(str(int(seconds))) if seconds > 1 else 0,
        code=sources.code_digest(entry, run),
        test=sources.test_digest(name, entry, run),
    )
