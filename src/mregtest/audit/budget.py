"""`audit --budget`: judges as many mutants as the time allows, the most urgent first."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

from mregtest._errors import UsageError
from mregtest.audit.history import History
from mregtest.judge.config import MutationConfig
from mregtest.judge.decisions import Decisions
from mregtest.mutants.mutant import Mutant
from mregtest.mutate.report import build_report
from mregtest.mutate.selection import Selection, in_changed_lines
from mregtest.project.files import shown_path
from mregtest.project.since import changed_lines
from mregtest.reports.schema import Report

STALLED_WARNING = (
    "The budget is too small to make progress: it was used up before, or with, the first mutants. "
    "Raise --budget."
)

_BATCH_GROWTH = 4
# Until a mutant has needed a run, nothing says how long one takes.
_LARGEST_UNTIMED_BATCH = 16


def most_urgent_first(
    config: MutationConfig, selection: Selection, history: History
) -> list[Mutant]:
    """Return the mutants in changed code, and then those that have gone longest unchecked."""
    mutants = selection.mutants
    ledger = history.ledger(build_report("audit", config, selection, None, Decisions()))
    changed = {mutant.id for mutant in mutants if ledger[mutant.id].changed}
    if not history.points():
        # With no audit to compare with, git may still know what was changed last.
        changed.update(mutant.id for mutant in _in_latest_changes(config, mutants))
    return sorted(mutants, key=lambda mutant: (mutant.id not in changed, ledger[mutant.id].checked))


def has_no_new_verdict(report: Report) -> bool:
    """Return True if no mutant that counts in the score was judged."""
    return all(mutant["verdict"] in (None, "ignored") for mutant in report["mutants"])


def _in_latest_changes(config: MutationConfig, mutants: Sequence[Mutant]) -> list[Mutant]:
    """Return the mutants on lines that were changed by the last commit or since."""
    root = config.settings.root
    for ref in ("HEAD~", "HEAD"):  # A first commit has no parent.
        with suppress(UsageError):
            changed = changed_lines(root, ref, config.files)
            by_shown_path = {shown_path(file, root): lines for file, lines in changed.items()}
            return in_changed_lines(mutants, by_shown_path)
    return []


def judge_until(
    deadline: float,
    mutants: Sequence[Mutant],
    judge: Callable[[Sequence[Mutant]], Decisions],
    clock: Callable[[], float] = monotonic,
) -> Decisions:
    """Judge the mutants in order, in growing batches, until `clock` reaches the deadline.

    One mutant is judged however late it is.
    """
    decisions = judge([mutant for mutant in mutants if mutant.ignored is not None])
    waiting = [mutant for mutant in mutants if mutant.ignored is None]
    started, done, size = clock(), 0, 1
    while done < len(waiting):
        decisions.add(judge(waiting[done : done + size]))
        done, now = done + size, clock()
        if now >= deadline:
            break
        runs = decisions.work["run"]
        seconds_each = (now - started) / runs if runs else 0
        # A batch cannot be cut short, so it is given only half of the time that is left.
        fits = int((deadline - now) / 2 / seconds_each) if seconds_each else _LARGEST_UNTIMED_BATCH
        size = max(1, min(size * _BATCH_GROWTH, fits))
    return decisions
