"""Judges mutants in rounds, and between the rounds replays the tests that verdicts rest on."""

from collections.abc import Callable, Mapping, Sequence

from mregtest.engine.pool import WorkerPool
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.model.mutation.decision import Decisions, Outcomes, decide
from mregtest.model.mutation.needed_tests import needed_tests, outcomes_that_stand
from mregtest.model.mutation.planning import MutantPlan, plan_trials
from mregtest.model.verdicts import Ignored
from mregtest.mutation.baseline import BaselineRuns
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.trials import run_trials

JudgeMutants = Callable[[WorkerPool, MutationConfig, BaselineRuns, Sequence[Mutant]], Decisions]


def ignored_mutants(mutants: Sequence[Mutant]) -> Decisions:
    """Return the verdicts that need no run."""
    return Decisions({one.id: Ignored(one.ignored) for one in mutants if one.ignored is not None})


def plan_mutants(
    config: MutationConfig,
    baseline: Baseline,
    mutants: Sequence[Mutant],
    replayed: Mapping[str, frozenset[str]] | None = None,
) -> list[MutantPlan]:
    """Return the plan of each mutant that is not ignored."""
    to_try = [mutant for mutant in mutants if mutant.ignored is None]
    source_map, exhaustive = config.code.source_map, config.settings.reference
    return plan_trials(to_try, baseline, source_map, replayed=replayed, exhaustive=exhaustive)


def judge_mutants(
    pool: WorkerPool, config: MutationConfig, runs: BaselineRuns, mutants: Sequence[Mutant]
) -> Decisions:
    """Return the verdict of each mutant. The baseline must not have been refused."""
    decisions = ignored_mutants(mutants)
    outcomes: dict[str, Outcomes] = {}
    replayed: dict[str, frozenset[str]] = {}  # The tests that each mutant has needed so far.

    def try_mutants(baseline: Baseline, pending: Sequence[Mutant]) -> list[MutantPlan]:
        with config.timed("mutants"):
            plans = plan_mutants(config, baseline, pending, replayed)
            standing = outcomes_that_stand(
                {one.id: outcomes.get(one.id, {}) for one in pending}, baseline
            )
            outcomes.update(run_trials(pool, config, baseline, plans, standing))
        return plans

    pending = list(mutants)
    while pending:
        plans, pending = try_mutants(runs.baseline, pending), []
        racing: set[str] = set()  # The tests whose further schedules may catch a mutant.
        needs_all = needs_screening = False
        for plan in plans:
            mutant, before, own = plan.mutant, plan.reach.replayed_tests, outcomes[plan.mutant.id]
            needed = needed_tests(plan, own)
            if any(outcome.needs_screening for outcome in own.values()):
                needs_screening = True
            elif needed is None or runs.need_their_suite(needed & before):
                needs_all = True
            elif needed <= before:
                decisions.add(decide([plan], outcomes))
                continue
            else:
                replayed[mutant.id] = before | needed
                if plan.may_add_a_race and not any(outcome.verdict for outcome in own.values()):
                    racing |= needed
            pending.append(mutant)
        if needs_all:
            decisions.add(decide(try_mutants(runs.complete(), pending), outcomes))
            break
        if needs_screening:
            runs.screen()
        tests = {test for mutant in pending for test in replayed.get(mutant.id, ())}
        runs.replay(tests, with_schedules=racing)
    return decisions
