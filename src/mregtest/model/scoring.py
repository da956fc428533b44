"""From verdicts to a score and an exit code."""

from mregtest.model.report import Report, ScenarioEntry, is_failing, summarise


def score(report: Report) -> None:
    """Fill in the summary and the exit code from the mutants. A refused baseline stays refused."""
    summary = report["summary"] = summarise(report["mutants"])
    threshold = report["settings"]["fail_under"]
    if report["exit_code"] == 3:
        return
    if summary["verdicts"]["error"]:
        report["exit_code"] = 70
    elif threshold is None:
        report["exit_code"] = int(summary["missed"] > 0)
    else:
        report["exit_code"] = int(summary["score"] is not None and summary["score"] < threshold)


def blocks_audit(scenario: ScenarioEntry) -> bool:
    """An ordinary test that cannot be trusted fully is used as far as it can be, and listed."""
    excused = scenario["kind"] == "test" and scenario["trust"] not in (None, "trace")
    return is_failing(scenario) and (scenario["verdict"] == "changed" or not excused)


def score_audit(report: Report) -> None:
    """A scenario that fails the replay gate is a finding, even if it left no usable baseline."""
    blocked = any(map(blocks_audit, report["scenarios"]))
    if blocked:
        report["exit_code"] = 1
    score(report)
    report["exit_code"] = report["exit_code"] or int(blocked)
