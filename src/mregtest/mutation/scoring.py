"""From verdicts to a score and an exit code."""

from mregtest.model.report import Report, summarise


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
