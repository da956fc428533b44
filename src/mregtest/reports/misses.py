"""Puts the misses of a report in the order in which to act on them, and says what to do."""

from collections import defaultdict

from mregtest.model.report import MISSED, MutantEntry, Report
from mregtest.reports.findings import counted


def miss_groups(report: Report) -> list[list[MutantEntry]]:
    """Return the misses in groups that one test is likely to catch, the most important first.

    A group is the misses of one function. One that runs unnoticed can land today, so it comes
    before one that needs a new input, and that before code which nothing runs.
    """
    groups = defaultdict(list)
    for mutant in report["mutants"]:
        if mutant["verdict"] in MISSED or mutant.get("known_miss"):
            groups[mutant["path"], mutant["function"], mutant.get("noise")].append(mutant)
    ordered = [sorted(group, key=_rank) for group in groups.values()]
    return sorted(ordered, key=lambda group: (_rank(group[0]), -len(group)))


def misses(report: Report) -> list[MutantEntry]:
    return [mutant for group in miss_groups(report) for mutant in group]


def _rank(mutant: MutantEntry) -> tuple[bool, int]:
    verdict = mutant["verdict"] or ""
    return "noise" in mutant, MISSED.index(verdict) if verdict in MISSED else len(MISSED)


def next_step(mutant: MutantEntry) -> str | None:
    """Return what a miss has faced and where to start on it, or why it can wait."""
    if "noise" in mutant:
        return f"It changes only {mutant['noise']}, so it is listed last."
    sentences = []
    if "faced" in mutant and mutant["verdict"] == "survived":
        tests, worlds = mutant["faced"]["tests"], mutant["faced"]["worlds"]
        sentences.append(f"It faced {counted(tests, 'test')} and {counted(worlds, 'world')}.")
    if "nearest" in mutant and mutant["nearest"] not in (mutant["reason"] or ""):
        sentences.append(f"Start from {mutant['nearest']}.")
    return " ".join(sentences) or None
