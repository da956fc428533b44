"""Words the result of a whole report: its heading and its last line."""

from collections import Counter

from mregtest._shortening import first_names
from mregtest.reports.findings import (
    NO_BASELINE,
    NOT_REPLAYED,
    counted,
    failing_scenarios,
    having,
    judged_share,
    only_lists,
    percent,
)
from mregtest.reports.schema import Report, ScenarioEntry

# What the headline of an audit says of one scenario with a verdict, and of several.
_FAILING_VERBS = {
    "unstable": ("depends on the world", "depend on the world"),
    "state-leak": ("leaks state", "leak state"),
    "changed": ("has changed", "have changed"),
}


def outcome(report: Report) -> str:
    """Return a heading such as `mutate passed`.

    Exit code 1 reads "found problems", so that a finding is not mistaken for a broken command.
    """
    if only_lists(report):
        return f"{report['command']} --list"
    word = {0: "passed", 1: "found problems"}.get(report["exit_code"], "failed")
    return f"{report['command']} {word}"


def result_sentence(report: Report, *, with_score: bool = True) -> str:
    """Return the result of the whole report in one line."""
    if only_lists(report):
        files = len({mutant["path"] for mutant in report["mutants"]})
        return f"{counted(len(report['mutants']), 'mutant')} in {counted(files, 'file')}, not run."
    if report["checks"]:
        return _checks_sentence(report)
    if report["exit_code"] == NO_BASELINE:
        return "No usable baseline, so no mutant was judged."
    if report["command"] in ("gate check", "gate accept"):
        return _gate_result_sentence(report)
    if report["command"] not in ("mutate", "audit", "merge", "gate update"):
        return _scenarios_sentence(report)
    sentence = _mutants_sentence(report)
    if with_score and (score := report["summary"]["score"]) is not None:
        sentence = f"Score {percent(score)}: {sentence}"
    if failing := failing_scenarios(report):
        sentence += f" {counted(len(failing), 'scenario')} failed the stability check."
    return " ".join(filter(None, [sentence, gate_sentence(report)]))


def audit_sentence(report: Report) -> str | None:
    """Return the result of an audit in one line, or None if the report is not an audit's."""
    if "audit" not in report:
        return None
    audit = report["audit"]
    changes = f"{counted(len(audit['new']), 'new miss', 'new misses')}, {len(audit['fixed'])} fixed"
    if failing := failing_scenarios(report):
        changes = f"{_failing_phrase(failing)}; {changes}"
    sentence = f"Audit {audit['id']} {'passed' if audit['passed'] else 'failed'}: {changes}."
    if audit["unrun"]:
        total = counted(len(report["mutants"]), "mutant")
        sentence += f" The budget left {audit['unrun']:,} of {total} for a later audit."
    return sentence


def _failing_phrase(failing: list[ScenarioEntry]) -> str:
    by_verbs: dict[tuple[str, str], list[str]] = {}
    for entry in failing:
        verbs = _FAILING_VERBS.get(entry["verdict"] or "", ("fails", "fail"))
        by_verbs.setdefault(verbs, []).append(entry["name"])
    return "; ".join(
        f"{first_names(names)} {verbs[len(names) > 1]}" for verbs, names in by_verbs.items()
    )


def gate_sentence(report: Report) -> str | None:
    """Return what the score rests on, or None if the report does not say or has no catch."""
    gate, caught = report.get("gate"), report["summary"]["caught"]
    if gate is None or not (caught or report["command"] == "gate update"):
        return None
    if report["command"] == "gate update" and report["exit_code"] in (0, 1):
        guards = Counter(mutant.get("guard") for mutant in report["mutants"])
        left = report["summary"]["missed"] + len(gate["unguarded"])
        return (
            f"{guards['tests']:,} caught by your tests today, "
            f"{guards['worlds'] + guards['hash']:,} added by the gate, {left:,} still missed. "
            f"The gate has {counted(gate['entries'] or 0, 'entry', 'entries')}."
        )
    if gate["entries"] is None:
        return "There is no gate, so CI may not notice these: run `mregtest gate update`."
    if not gate["unguarded"]:
        return "The gate covers these mutants."
    if new := len(gate["unguarded"]) - len(gate.get("reasons", ())):
        return f"The gate leaves out {new:,} of them: run `mregtest gate update`."
    return (
        f"The gate covers these mutants, but for {len(gate['unguarded']):,} that it cannot guard."
    )


def _gate_result_sentence(report: Report) -> str:
    entries = counted(len(report["scenarios"]), "entry", "entries")
    failing = len(failing_scenarios(report))
    if report["command"] == "gate check" and failing:
        return f"The gate does not hold: {failing:,} of {entries} failed."
    if report["command"] == "gate check":
        proved = report["gate"].get("proved") if "gate" in report else 0
        again = (
            f" {proved:,} had to be proved again; `mregtest gate accept` stores that."
            if proved
            else ""
        )
        return f"The gate holds: {entries} passed.{again}"
    if failing:
        return f"Nothing was stored, since {failing:,} of {entries} failed or varied."
    stored = sum(bool(entry["reason"]) for entry in report["scenarios"])
    renewed = counted(stored, "entry", "entries")
    return f"Stored the proofs, and new values for {renewed}. The gate holds: {entries} passed."


def _mutants_sentence(report: Report) -> str:
    summary = report["summary"]
    apart = {
        "ignored": summary["verdicts"].get("ignored", 0),
        "in error": summary["verdicts"].get("error", 0),
        "not run": len(having(report, None)),
    }
    rest = "".join(f", {number:,} {label}" for label, number in apart.items() if number)
    if "audit" in report and report["audit"]["trend"]:
        rest += judged_share(report["audit"]["trend"][-1])
    if summary["score"] is None:
        return f"No score: no mutant was judged{rest}."
    judged = counted(summary["caught"] + summary["missed"], "mutant")
    sentence = f"{summary['caught']:,} of {judged} caught, {summary['missed']:,} missed{rest}."
    if (least := report["settings"]["fail_under"]) is not None:
        sentence += f" That {'is below' if summary['score'] < least else 'meets'} {least:g}%."
    return sentence


def _scenarios_sentence(report: Report) -> str:
    verdicts = [entry["verdict"] or NOT_REPLAYED for entry in report["scenarios"]]
    others = sorted(set(verdicts) - {"stable"})
    rest = "".join(f", {verdicts.count(verdict):,} {verdict}" for verdict in others)
    good = "recorded" if report["command"] == "record" else "stable"
    sentence = f"{verdicts.count('stable'):,} of {counted(len(verdicts), 'scenario')} {good}{rest}."
    if report["exit_code"] and report["warnings"] and not failing_scenarios(report):
        sentence += " The run failed all the same: see the warnings."
    if report["command"] == "explain" and not report["exit_code"] and failing_scenarios(report):
        sentence += " The patch was applied."
    return sentence


def _checks_sentence(report: Report) -> str:
    results = [check["passed"] for check in report["checks"]]
    apart = {"failed": results.count(False), "not run": results.count(None)}
    rest = "".join(f", {number} {label}" for label, number in apart.items() if number)
    return f"{results.count(True)} of {counted(len(results), 'check')} passed{rest}."
