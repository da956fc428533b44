"""Selects and words the findings of a report, so that every format says the same."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal

from mregtest._shortening import first_names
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
NO_BASELINE = 3  # The exit code of a run that has no usable baseline.
_FIELD_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|[^\W\d][^.\[\]]*')
_LEAD_IN = 10  # How many characters a shortened change keeps before its first difference.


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
        or report["exit_code"] == NO_BASELINE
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
    return failing if not blocking and report["exit_code"] == NO_BASELINE else blocking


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
    return f"{counted(len(others), 'more test')} with the same cause: {first_names(others)}"


def excused(report: Report) -> set[str]:
    """Return the names of the tests that fail or vary, and pass because that is accepted."""
    accepted = {entry["name"] for entry in report["scenarios"] if entry.get("accepted")}
    return accepted - {entry["name"] for entry in failing_scenarios(report)}


def accepted_sentence(report: Report) -> str | None:
    """Return the one line about the excused tests, if there are any."""
    count = len(excused(report))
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
    return [f"{first_names(scenarios)}: {remark}" for remark, scenarios in names.items()]


def notices(report: Report) -> list[str]:
    """Return the report's warnings, and one for its stale accepted misses."""
    if stale := ", ".join(report["stale_accepted"]):
        return [*report["warnings"], f"accepted, but now gone or caught: {stale}"]
    return [*report["warnings"]]
