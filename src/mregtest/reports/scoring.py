"""The rules that turn verdicts into a score and an exit code."""

from mregtest._errors import BaselineError, MregtestError
from mregtest.reports.schema import Report, ScenarioEntry, is_failing, summarise


def scored(report: Report) -> Report:
    """Return the report with its summary and exit code. A refused baseline stays refused."""
    summary, threshold = summarise(report["mutants"]), report["settings"]["fail_under"]
    if report["exit_code"] == BaselineError.exit_code:
        exit_code = BaselineError.exit_code
    elif summary["verdicts"]["error"]:
        exit_code = MregtestError.exit_code
    elif threshold is None:
        exit_code = int(summary["missed"] > 0)
    else:
        exit_code = int(summary["score"] is not None and summary["score"] < threshold)
    return report | {"summary": summary, "exit_code": exit_code}


def blocks_audit(scenario: ScenarioEntry) -> bool:
    """Return True if this scenario's verdict fails an audit.

    A test that has left its record is never excused. Where no audit has asked whether a test is
    accepted, as in a report of `mutate`, one that is trusted less is only listed.
    """
    excused = scenario["kind"] == "test" and scenario["trust"] not in (None, "trace")
    if "accepted" in scenario:
        excused = scenario["accepted"] is not None
    return is_failing(scenario) and (scenario["verdict"] == "changed" or not excused)


def scored_audit(report: Report, *, stalled: bool = False) -> Report:
    """Score an audit. A scenario that blocks it gives exit code 1, even if no baseline was left.

    So does a budget that was too small to make progress, which `stalled` says.
    """
    if not (stalled or any(map(blocks_audit, report["scenarios"]))):
        return scored(report)
    report = scored(report | {"exit_code": 1})
    return report | {"exit_code": report["exit_code"] or 1}
