"""What an audit says about the gate."""

from collections.abc import Iterator

from mregtest.gate.lock import GateLock
from mregtest.gate.plain_pytest import caught_by_plain_pytest
from mregtest.judge.judging import Judging
from mregtest.replay.scenario_entries import blank_entry
from mregtest.reports.schema import Report, ScenarioEntry, is_failing, with_warnings


def with_gate_failures(report: Report, checked: Report, judging: Judging, lock: GateLock) -> Report:
    """Return an audit's report with each entry of the gate that does not hold."""
    scenarios = {entry["name"]: entry for entry in report["scenarios"]}
    for entry in (*filter(is_failing, checked["scenarios"]), *_weakened_tests(judging, lock)):
        scenarios[entry["name"]] = entry | {"reason": f"the gate does not hold: {entry['reason']}"}
    return with_warnings(report, checked["warnings"]) | {"scenarios": [*scenarios.values()]}


def _weakened_tests(judging: Judging, lock: GateLock) -> Iterator[ScenarioEntry]:
    """Yield an entry for each mutant that the lock leaves to plain pytest, which now misses it."""
    guards = {one.id: one for one in lock.caught_by_tests if one.id in judging.catches}
    caught = caught_by_plain_pytest(judging, [judging.located[one] for one in guards])
    for mutant in (mutant for mutant in guards if mutant not in caught):
        catch, guard = judging.catches[mutant], guards[mutant]
        yield blank_entry(catch.trial.suite.source.full_name(catch.test), "test", "error") | {
            "reason": f"no test fails under {guard} of {guard.path} any more.",
            "guards": [str(guard)],
            "accept": "mregtest gate update",
        }
