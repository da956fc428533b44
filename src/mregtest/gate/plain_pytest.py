"""Finds the mutants that plain pytest catches.

Plain pytest runs in whichever world the machine gives it. So a test must fail under the mutant in
every world, and on the real machine too.
"""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.mutation.findings import finding_in
from mregtest.model.mutation.planning import MutantPlan, TrialPlan
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step
from mregtest.model.world import BUILT_IN_AXES
from mregtest.mutation.trial import TrialContext, run_steps

# The real home and temporary folders are the user's, where a mutant may not write.
_LIVE_AXES = tuple(sorted(set(BUILT_IN_AXES) - {"path"}))


def caught_by_plain_pytest(
    pool: WorkerPool, context: TrialContext, plain: WorldBaseline, plans: Sequence[MutantPlan]
) -> set[str]:
    """Return the ids of those mutants that this group of tests catches with no help."""

    def in_plain_world(slot: WorkerSlot, plan: MutantPlan) -> tuple[TrialPlan, list[Step]] | None:
        context.config.progress.advance()
        trial = plan.trial_in(plain, set())
        steps = trial and _steps_to_failure(slot, context, trial)
        return (trial, steps) if trial and steps else None

    context.config.progress.stage("Asking plain pytest", len(plans))
    failing = [found for found in pool.map(in_plain_world, plans) if found]
    live = replace(plain.run, world=replace(plain.world, pinned=(), live=_LIVE_AXES))
    worlds = [WorldBaseline(plain.group, live, context.config.settings), *plain.group.worlds[1:]]
    passing: set[str] = set()

    def in_other_world(slot: WorkerSlot, world: WorldBaseline) -> None:
        for trial, steps in failing:
            mutant = trial.located.mutant
            trust = plain.group.trust.get(steps[-1].name)
            is_steady = mutant.axes == () and trust is not None and trust.level == "trace"
            if mutant.id in passing or (is_steady and world is not worlds[0]):
                continue
            if _failing_position(slot, context, replace(trial, baseline=world), steps) is None:
                passing.add(mutant.id)

    pool.map(in_other_world, worlds)
    return {trial.located.mutant.id for trial, _ in failing} - passing


def _steps_to_failure(slot: WorkerSlot, context: TrialContext, trial: TrialPlan) -> list[Step]:
    """Return the fewest first steps of the trial of which the last fails, or [] if none does."""
    every = [
        step if step.expected == ANYTHING else step._replace(expected=OUTCOME_ONLY)
        for step in trial.baseline.steps
    ]
    likely = [every[position] for position in trial.likely]
    for steps in filter(None, (likely, every if trial.whole else [])):
        position = _failing_position(slot, context, trial, steps)
        if position is None:
            continue
        for needed in (steps[position : position + 1], steps[: position + 1]):
            fails = _failing_position(slot, context, trial, needed) is not None
            if fails and _failing_position(slot, context, trial, needed, control=True) is None:
                return needed
    return []


def _failing_position(
    slot: WorkerSlot,
    context: TrialContext,
    trial: TrialPlan,
    steps: list[Step],
    *,
    control: bool = False,
) -> int | None:
    """Return the position of the first step that fails, other than by a limit or a refusal."""
    run = run_steps(slot, context, trial, steps, control=control)
    finding = finding_in(run, steps, trial.baseline)
    if finding is None or finding.limit or run.refused or finding.step.expected == ANYTHING:
        return None
    return min(max(finding.position, 0), len(steps) - 1)
