"""What a report's score rests on: the gate, or nothing that CI runs."""

from collections.abc import Sequence

from mregtest.model.gate.lock import GateLock
from mregtest.model.report import CAUGHT, GateSummary, MutantEntry


def gate_summary(lock: GateLock | None, mutants: Sequence[MutantEntry]) -> GateSummary:
    """Return the size of the gate, and the caught mutants that it is not known to guard."""
    known = lock.mutant_ids if lock else set()
    left = [one["id"] for one in mutants if one["verdict"] in CAUGHT and one["id"] not in known]
    return {
        "entries": len(lock.entries) if lock else None,
        "unguarded": left,
        "reasons": {
            one.id: one.reason for one in (lock.unguarded if lock else ()) if one.id in left
        },
    }
