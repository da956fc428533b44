"""What an audit says about the gate."""

from mregtest.gate.lock import GateLock
from mregtest.gate.plain_pytest import caught_by_plain_pytest
from mregtest.judge.judging import Judging
from mregtest.replay.scenario_entries import blank_entry
from mregtest.reports.schema import Report, ScenarioEntry, is_failing


def add_gate_failures(report: Report, checked: Report) -> None:
    """Put each entry of the gate that does not hold into an audit's report."""
    for entry in filter(is_failing, checked["scenarios"]):
        _add(report, entry)
    report["warnings"] += [one for one in checked["warnings"] if one not in report["warnings"]]


def add_weakened_tests(report: Report, judging: Judging, lock: GateLock) -> None:
    """Fail the audit for each mutant that the lock leaves to plain pytest, which now misses it."""
    guards = {one.id: one for one in lock.caught_by_tests if one.id in judging.catches}
    caught = caught_by_plain_pytest(judging, [judging.located[one] for one in guards])
    for mutant in (mutant for mutant in guards if mutant not in caught):
        catch, guard = judging.catches[mutant], guards[mutant]
        entry = blank_entry(catch.trial.suite.source.full_name(catch.test), "test", "error")
        entry["reason"] = f"no test fails under {guard} of {guard.path} any more."
        _add(report, {**entry, "guards": [str(guard)], "accept": "mregtest gate update"})


def _add(report: Report, entry: ScenarioEntry) -> None:
    entry["reason"] = f"the gate does not hold: {entry['reason']}"
    names = [one["name"] for one in report["scenarios"]]
    at = names.index(entry["name"]) if entry["name"] in names else len(names)
    report["scenarios"][at : at + 1] = [entry]
