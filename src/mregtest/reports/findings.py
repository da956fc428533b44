"""Selects and words the findings of a report, so that every format says the same."""

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal

from mregtest.reports.schema import (
    FrameEntry,
    MutantEntry,
    Report,
    ScenarioEntry,
    Summary,
    TrendEntry,
    is_failing,
    summarise,
)
from mregtest.reports.scoring import blocks_audit

MEANINGS = {
    "flagged": "a hash moved",
    "timeout": "it ran past its step, time or memory budget",
    "survived": "it ran, and no hash moved",
    "inert": "the line ran, but the change never mattered",
    "unreached": "no scenario runs the line",
    "ignored": "set aside by a pragma or accepted",
    "error": "mregtest or pytest broke",
}
NOT_REPLAYED = "not replayed"
REDUCED_TRUST = {
    "world": "compared world by world",
    "outcome": "judged by outcome and steady fields",
    "left-out": "left out",
}
CHECK_RESULTS = {True: "passed", False: "failed", None: "not run"}
_NO_BASELINE = 3  # The exit code of a run that has no usable baseline.
_FIELD_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|[^\W\d][^.\[\]]*')
_LEAD_IN = 10  # How many characters a shortened change keeps before its first difference.
# What the headline of an audit says of one scenario with a verdict, and of several.
_FAILING_VERBS = {
    "unstable": ("depends on the world", "depend on the world"),
    "state-leak": ("leaks state", "leak state"),
    "changed": ("has changed", "have changed"),
}


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as `1 mutant` or `1,200 mutants`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(score: float | None) -> str:
    """Format a score. It is rounded down, so that 100% is never shown beside a miss."""
    return "-" if score is None else f"{math.floor(round(score * 10, 6)) / 10:g}%"


def place(entry: FrameEntry) -> str:
    """Return `path:line`."""
    return f"{entry['path']}:{entry['line']}"


def brief_change(mutant: MutantEntry, width: int) -> tuple[str, str]:
    """Return the code before and after a mutation, each on one line of at most `width`.

    Where the code must be cut, the first difference stays in view.
    """
    sides = [" ".join(code.split()) for code in (mutant["original"], mutant["replacement"])]
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(*sides, strict=False))
    skip = sum(1 for _ in shared) - _LEAD_IN
    if max(map(len, sides)) > width and skip > len("..."):
        sides = ["..." + side[skip:] for side in sides]
    before, after = (side if len(side) <= width else side[: width - 3] + "..." for side in sides)
    return before, after or "(nothing)"


def code_pieces(sentence: str) -> list[tuple[str, bool]]:
    """Split a sentence at backticks, and return each piece with whether it is code."""
    pieces = re.split(r"(?<!`)`([^`\n]+)`(?!`)", sentence)
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces)]


def scenario_file(entry: ScenarioEntry) -> str | None:
    """Return the file that a scenario's name starts with, or None if it names none."""
    found = re.match(r"(.+?\.py(?=:)|.+?(?=::))", entry["name"])
    return found[1] if found and entry["kind"] != "command" else None


def having(report: Report, *verdicts: str | None) -> list[MutantEntry]:
    """Return the mutants that have one of these verdicts."""
    return [mutant for mutant in report["mutants"] if mutant["verdict"] in verdicts]


def only_lists(report: Report) -> bool:
    """Return True if the report comes from `--list`, which runs nothing."""
    mutants = report["mutants"]
    unjudged = all(mutant["verdict"] in (None, "ignored") for mutant in mutants)
    ran = (
        report["work"]
        or report["scenarios"]
        or report["exit_code"] == _NO_BASELINE
        or "audit" in report
    )
    return bool(mutants) and unjudged and not ran


def tallies(
    mutants: Iterable[MutantEntry], by: Literal["operator", "path"]
) -> list[tuple[str, int, Summary]]:
    """Return the name, the number of mutants and the summary of each operator or file."""
    groups = defaultdict(list)
    for mutant in mutants:
        groups[mutant[by]].append(mutant)
    return [(name, len(group), summarise(group)) for name, group in sorted(groups.items())]


def verdict_sentence(mutant: MutantEntry) -> str:
    """Return the reason for a mutant's verdict, or else what the verdict means."""
    if mutant["reason"]:
        return mutant["reason"]
    if mutant["verdict"] is None:
        return "it was not run"
    if mutant["by"] and mutant["verdict"] == "flagged":
        world = f" in world {mutant['world']}" if mutant["world"] else ""
        return f"flagged by {mutant['by']}{world} ({mutant['how']})"
    return MEANINGS.get(mutant["verdict"], mutant["verdict"])


def failing_scenarios(report: Report) -> list[ScenarioEntry]:
    """Return the scenarios that fail the command.

    A test that is only trusted less fails it under `--strict`.
    """
    failing = [entry for entry in report["scenarios"] if is_failing(entry)]
    blocking = list(filter(blocks_audit, failing))
    return failing if not blocking and report["exit_code"] == _NO_BASELINE else blocking


def by_cause(failing: Iterable[ScenarioEntry]) -> list[list[ScenarioEntry]]:
    """Return failing scenarios in groups that seem to have one cause."""
    groups = defaultdict(list)
    for entry in failing:
        groups[_cause_of(entry)].append(entry)
    return list(groups.values())


def _cause_of(entry: ScenarioEntry) -> object:
    divergence = entry["divergence"]
    if entry["sites"] or entry["kind"] != "test":
        return entry["name"]  # Each of these has something of its own to show.
    if divergence is None:
        return entry["verdict"], entry["reason"]
    # The last name in the field is that of the function or attribute whose value differs.
    event, *names = _FIELD_NAME.findall(divergence["field"]) or [""]
    where = names[-1] if names else (event, divergence["expected"], divergence["actual"])
    return entry["verdict"], tuple(entry["causes"]), where


def advice_for_failing(group: Sequence[ScenarioEntry]) -> str:
    """Return whether scenarios that fail for one cause matter, and what to do about them all."""
    entry = group[0]
    explain = f"`mregtest explain {shlex.quote(entry['name'])}` finds the line."
    if entry["verdict"] not in ("unstable", "state-leak"):
        return "It does not do what it did or should. Open it for the details and the command."
    if entry["kind"] != "test":
        return f"Its output differs between worlds. {explain}"
    each = "It" if len(group) == 1 else f"Each of these {len(group):,}"
    if any(one.get("flaky") for one in group):
        return f"{each} differs between worlds, and a failure in some makes a test flaky. {explain}"
    names = shlex.join(one["name"] for one in group)
    return (
        f"{each} passes, but a value that the code gave it differs between worlds. That matters "
        f"if the value reaches your output: {explain} If it is meant to vary, run "
        f"`mregtest accept {names} --reason TEXT`."
    )


def same_cause_sentence(group: list[ScenarioEntry]) -> str:
    others = [entry["name"] for entry in group[1:]]
    return f"{counted(len(others), 'more test')} with the same cause: {named(others)}"


def accepted_sentence(report: Report) -> str | None:
    """Return the one line about the tests that fail or vary and are accepted, if there are any."""
    count = sum(bool(one.get("accepted")) and not blocks_audit(one) for one in report["scenarios"])
    verb = "fails or depends" if count == 1 else "fail or depend"
    return f"{counted(count, 'accepted test')} {verb} on the world." if count else None


def judged_share(audit: TrendEntry) -> str:
    """Return a phrase on the share that a budget let an audit judge, or "" if that was all."""
    judged, total = audit.get("judged", 0), audit.get("mutants", 0)
    return (
        f", {judged:,} of {total:,} judged ({percent(100 * judged / total)})"
        if judged < total
        else ""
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


def unguarded(report: Report) -> list[MutantEntry]:
    """Return the caught mutants that a gate which exists does not guard."""
    gate = report.get("gate")
    ids = set(gate["unguarded"]) if gate and gate["entries"] is not None else set()
    return [mutant for mutant in report["mutants"] if mutant["id"] in ids]


def why_unguarded(report: Report, mutant: MutantEntry) -> str | None:
    """Return why the gate cannot guard a mutant, or None if it is newer than the gate."""
    return report["gate"].get("reasons", {}).get(mutant["id"])


def less_trusted(report: Report) -> dict[str, list[ScenarioEntry]]:
    """Return the tests that are not trusted fully, by their level of trust.

    Skipped tests are left out, since nothing is wrong with them. So are accepted ones and those
    that fail an audit, which are shown elsewhere.
    """
    groups = {
        trust: [
            entry
            for entry in report["scenarios"]
            if entry["trust"] == trust and entry["verdict"] != "skipped" and "accepted" not in entry
        ]
        for trust in REDUCED_TRUST
    }
    return {trust: entries for trust, entries in groups.items() if entries}


def replayed_sentence(report: Report) -> str | None:
    """Return how many tests were replayed in every world, if not all were."""
    verdicts = [entry["verdict"] for entry in report["scenarios"] if entry["kind"] == "test"]
    if all(verdicts):
        return None
    replayed = f"{sum(map(bool, verdicts)):,} of {counted(len(verdicts), 'test')}"
    return f"Replayed {replayed} in every world: those that a verdict rests on."


def unvaried(scenarios: Iterable[ScenarioEntry]) -> dict[str, list[ScenarioEntry]]:
    """Return the stable scenarios that used what no world varied, by a sentence that says so."""
    groups = defaultdict(list)
    for entry in scenarios:
        if entry["verdict"] == "stable" and (sentence := unvaried_sentence(entry)):
            groups[sentence].append(entry)
    return dict(groups)


def unvaried_sentence(entry: ScenarioEntry) -> str | None:
    axes = entry.get("unvaried")
    return f"{', '.join(axes)}: used in a way that the worlds did not vary" if axes else None


def remarks_on_stable(report: Report) -> list[str]:
    """Return a sentence for each thing that some verdicts of `stable` do not cover."""
    names = defaultdict(list)
    for entry in report["scenarios"]:
        if entry["verdict"] == "stable" and "guards" not in entry:
            sentence = unvaried_sentence(entry)
            for remark in filter(None, (sentence and f"unvaried {sentence}.", entry["reason"])):
                names[remark].append(entry["name"])
    return [f"{named(scenarios)}: {remark}" for remark, scenarios in names.items()]


def named(scenarios: list[str]) -> str:
    """Return the first of some names, and how many more there are."""
    return scenarios[0] + f" and {len(scenarios) - 1:,} more" * (len(scenarios) > 1)


def notices(report: Report) -> list[str]:
    """Return the report's warnings, and one for its stale accepted misses."""
    stale = ", ".join(report["stale_accepted"])
    return report["warnings"] + [f"accepted, but now gone or caught: {stale}"] * bool(stale)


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
    return "; ".join(f"{named(names)} {verbs[len(names) > 1]}" for verbs, names in by_verbs.items())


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
    if report["exit_code"] == _NO_BASELINE:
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
