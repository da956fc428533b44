"""Judging as many mutants as the time allows, the most urgent first."""

from collections.abc import Callable, Mapping, Sequence
from time import monotonic

from mregtest.audit.history import MutantHistory
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.decision import Decisions

_GROWTH = 4
_MOST_UNTIMED = 16  # While no mutant has needed a run, nothing says how long one takes.


def by_urgency(mutants: Sequence[Mutant], ledger: Mapping[str, MutantHistory]) -> list[Mutant]:
    """Changed code first, then what has gone longest unchecked."""
    return sorted(mutants, key=lambda it: (not ledger[it.id].changed, ledger[it.id].checked))


def judge_until(
    deadline: float,
    mutants: Sequence[Mutant],
    judge: Callable[[Sequence[Mutant]], Decisions],
    clock: Callable[[], float] = monotonic,
) -> Decisions:
    """One mutant is judged however late it is, so that every audit moves on."""
    judgement = judge([mutant for mutant in mutants if mutant.ignored is not None])
    waiting = [mutant for mutant in mutants if mutant.ignored is None]
    started, done, size = clock(), 0, 1
    while done < len(waiting):
        judgement.add(judge(waiting[done : done + size]))
        done, now = done + size, clock()
        if now >= deadline:
            break
        # A batch cannot be cut short, so it is given only half of the time that is left.
        each = (now - started) / runs if (runs := judgement.work["run"]) else 0
        fits = int((deadline - now) / 2 / each) if each else _MOST_UNTIMED
        size = max(1, min(size * _GROWTH, fits))
    return judgement
