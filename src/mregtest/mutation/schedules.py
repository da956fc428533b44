"""Tries the further schedules on the mutants that may add a race, and that no world has caught."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.model.mutation.baseline import Baseline, GroupBaseline, WorldBaseline
from mregtest.model.mutation.decision import TrialOutcome
from mregtest.model.mutation.planning import MutantPlan, TrialPlan
from mregtest.model.results import StepResult
from mregtest.model.verdicts import Flagged
from mregtest.mutation.trial import TrialContext, run_trial
from mregtest.replay.schedules import ordered_hash


def try_schedules(
    pool: WorkerPool,
    context: TrialContext,
    baseline: Baseline,
    plans: Sequence[MutantPlan],
    outcomes: Mapping[str, dict[int, TrialOutcome]],
) -> None:
    """Add an outcome for each such mutant that a scenario with shared data reaches."""

    @cache
    def ordered_calls(group: GroupBaseline) -> list[StepResult]:
        return [{**one, "hash": ordered_hash(pool.workspace, one)} for one in group.plain.results]

    @cache
    def in_schedule(group: GroupBaseline, number: int) -> WorldBaseline:
        world = group.plain.world.with_schedule(number)
        run = replace(group.plain.run, world=world, sequence=ordered_calls(group))
        return WorldBaseline(group, run, context.config.settings)

    def try_mutant(slot: WorkerSlot, plan: MutantPlan) -> None:
        own, rank = outcomes[plan.mutant.id], len(baseline.worlds)
        for group, number, positions in plan.schedule_trials():
            at_import = plan.runs_at_import(group.plain)
            likely = positions if group.is_tests else ()
            trial = TrialPlan(plan.located, in_schedule(group, number), likely, False, at_import)
            outcome = run_trial(slot, context, trial)
            # A schedule can only be slow or be disturbed, and neither says anything of a race.
            is_caught = isinstance(outcome.verdict, Flagged)
            own[rank] = outcome if is_caught else TrialOutcome()
            if is_caught:
                break
        context.config.progress.advance()

    missed = [
        plan
        for plan in plans
        if not any(outcome.verdict for outcome in outcomes[plan.mutant.id].values())
        and any(plan.schedule_trials())
    ]
    if missed:
        context.config.progress.stage("Trying further schedules", len(missed))
        pool.map(try_mutant, missed)
