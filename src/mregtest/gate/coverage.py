"""What a report's score rests on: the gate, or nothing that CI runs."""

from collections.abc import Sequence

from mregtest._errors import BaselineError, UsageError
from mregtest.gate.lock import GateLock
from mregtest.gate.lock_file import read_lock
from mregtest.project.settings import Settings
from mregtest.reports.schema import CAUGHT, GateSummary, MutantEntry, Report, with_warnings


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


def with_gate_summary(report: Report, settings: Settings) -> Report:
    """Return the report with what its score rests on, if the run got as far as its baseline."""
    if not (report["scenarios"] or report["exit_code"] == BaselineError.exit_code):
        return report
    try:
        lock = read_lock(settings)
    except UsageError as error:  # The verdicts do not rest on the lock, and must not be lost.
        report, lock = with_warnings(report, [str(error)]), None
    return report | {"gate": gate_summary(lock, report["mutants"])}
