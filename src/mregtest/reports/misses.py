"""Puts the misses of a report in the order in which to act on them, and says what to do."""

import re
from collections import defaultdict
from collections.abc import Container

from mregtest.mutants.mutant import LOCK_OPERATORS
from mregtest.reports.findings import counted
from mregtest.reports.schema import MISSED, MutantEntry, Report

_TEST_ID = re.compile(r".+\.py::")


def miss_groups(report: Report, apart: Container[str] = ()) -> list[list[MutantEntry]]:
    """Return the misses in groups that one test is likely to catch, the most important first.

    A group is the misses of one function. One that runs unnoticed can land today, so it comes
    before one that needs a new input, and that before code which nothing runs. `apart` holds the
    ids of misses to leave out.
    """
    groups = defaultdict(list)
    for mutant in report["mutants"]:
        if (mutant["verdict"] in MISSED or mutant.get("known_miss")) and mutant["id"] not in apart:
            groups[mutant["path"], mutant["function"], mutant.get("noise")].append(mutant)
    ordered = [sorted(group, key=_rank) for group in groups.values()]
    return sorted(ordered, key=lambda group: (_rank(group[0]), -len(group)))


def misses(report: Report) -> list[MutantEntry]:
    return [mutant for group in miss_groups(report) for mutant in group]


def unshared_locks(report: Report) -> list[list[MutantEntry]]:
    """Return the missed lock mutants of each class with a lock that no two threads take.

    The functions of a file that belong to no class count as one class.
    """
    classes = defaultdict(list)
    for mutant in misses(report):
        if mutant["operator"] in LOCK_OPERATORS:
            classes[mutant["path"], _class_of(mutant)].append(mutant)
    return [locks for locks in classes.values() if any(lock.get("needs_threads") for lock in locks)]


def _class_of(mutant: MutantEntry) -> str:
    outermost, _, rest = mutant["function"].partition(".")
    return outermost if rest else ""


def locks_phrase(locks: list[MutantEntry]) -> str:
    """Return a phrase such as "21 lock mutants of `Cache` in cache.py"."""
    owner = f" of `{name}`" if (name := _class_of(locks[0])) else ""
    return f"{counted(len(locks), 'lock mutant')}{owner} in {locks[0]['path']}"


def _rank(mutant: MutantEntry) -> tuple[bool, int]:
    verdict = mutant["verdict"] or ""
    return "noise" in mutant, MISSED.index(verdict) if verdict in MISSED else len(MISSED)


def can_be_suggested(mutant: MutantEntry) -> bool:
    """Return True for a miss that a pytest test reaches, so that `suggest` has a test to vary."""
    is_reached = mutant["verdict"] in ("survived", "inert")
    return is_reached and bool(_TEST_ID.match(mutant.get("nearest", "")))


def suggestion(mutant: MutantEntry) -> str | None:
    """Return the sentence that names the command which writes a test for a miss, if it can."""
    sentence = f"`mregtest suggest {mutant['id']}` tries to write a test for it."
    return sentence if can_be_suggested(mutant) else None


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
