"""Runs the trials of many mutants, world after world, until each is caught or has none left."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.model.mutation.baseline import Baseline, WorldBaseline
from mregtest.model.mutation.decision import TrialOutcome
from mregtest.model.mutation.estimate import likely_seconds
from mregtest.model.mutation.planning import MutantPlan, TrialPlan
from mregtest.mutation.cache import KnownCatch, TrialCache
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.schedules import try_schedules
from mregtest.mutation.trial import TrialContext, repeat_catch, run_trial

logger = logging.getLogger(__name__)

# Starting a world costs about as much as this many trials, so fewer stay with one worker.
_TRIALS_WORTH_A_WORKER = 40
# A file with this many trials at import gets a fork server that has done all the imports before it.
_IMPORTS_WORTH_A_WORKER = 12

# The outcomes of one mutant's trials so far, by the rank of each trial's world.
_Outcomes = dict[int, TrialOutcome]


@dataclass(frozen=True)
class _PendingTrial:
    """A trial that the cache cannot answer."""

    plan: TrialPlan
    rank: int
    outcomes: _Outcomes  # Of its mutant. Its own is added here.
    known_catch: KnownCatch | None


def run_trials(
    pool: WorkerPool,
    config: MutationConfig,
    baseline: Baseline,
    plans: Sequence[MutantPlan],
    earlier: Mapping[str, _Outcomes] | None = None,
) -> dict[str, _Outcomes]:
    """Return the outcomes of each mutant's trials, by the mutant's id.

    The trials that have an outcome in `earlier` are not run again.
    """
    context, cache = TrialContext(pool, config), config.cache
    outcomes: dict[str, _Outcomes] = defaultdict(dict, earlier or {})
    rank, jobs = 0, config.settings.jobs
    for worlds in baseline.rounds():
        batches = []
        for world in worlds:
            batches.append(_pending_trials(plans, world, rank, outcomes, cache))
            rank += 1
        if total := sum(map(len, batches)):
            is_plain = worlds[0].is_plain
            config.progress.stage("Mutating" if is_plain else "Trying other worlds", total)
            if is_plain:
                config.progress.estimate(*likely_seconds([one.plan for one in batches[0]], jobs))
            # Known catches go first, since each spares its mutant the later worlds.
            known = [[trial for trial in batch if trial.known_catch] for batch in batches]
            others = [[trial for trial in batch if not trial.known_catch] for batch in batches]
            _run_batches(pool, context, known)
            _run_batches(pool, context, others)
    try_schedules(pool, context, baseline, plans, outcomes)
    return outcomes


def _pending_trials(
    plans: Sequence[MutantPlan],
    world: WorldBaseline,
    rank: int,
    outcomes: dict[str, _Outcomes],
    cache: TrialCache | None,
) -> list[_PendingTrial]:
    """Return the trials to run in this world. Those that the cache answers go into `outcomes`."""
    pending = []
    for mutant_plan in plans:
        own = outcomes[mutant_plan.mutant.id]
        if rank in own or _is_decided_before(own, rank):
            continue
        touched = {axis for outcome in own.values() for axis in outcome.touched}
        plan = mutant_plan.trial_in(world, touched)
        if plan is None:
            continue
        known = cache.recall(plan) if cache else None
        if isinstance(known, TrialOutcome):
            logger.info("%s in world %s: missed, by the cache", mutant_plan.mutant.id, world.world)
            own[rank] = known
        else:
            pending.append(_PendingTrial(plan, rank, own, known))
    # Those that need a fresh import take longest, so they must not be left to the end.
    return sorted(pending, key=lambda trial: not trial.plan.at_import)


def _is_decided_before(outcomes: _Outcomes, rank: int) -> bool:
    # It is copied, since another thread may be adding to it.
    return any(outcome.verdict and earlier < rank for earlier, outcome in outcomes.copy().items())


def _run_batches(
    pool: WorkerPool, context: TrialContext, batches: list[list[_PendingTrial]]
) -> None:
    """Run the trials of several worlds, each of which is one batch."""

    def run_share(slot: WorkerSlot, trials: list[_PendingTrial]) -> None:
        for trial in trials:
            if not _is_decided_before(trial.outcomes, trial.rank):
                outcome = trial.outcomes[trial.rank] = _run_pending(slot, context, trial)
                is_missed = outcome.verdict is None and not outcome.needs_screening
                if is_missed and trial.plan.baseline.is_plain:
                    context.config.progress.result(_not_caught_yet(trial.plan))
            context.config.progress.advance()

    batches = [batch for batch in batches if batch]
    context.files_with_own_server = {
        path
        for batch in batches
        for path, count in Counter(_path(one) for one in batch if one.plan.at_import).items()
        if count >= _IMPORTS_WORTH_A_WORKER
    }
    has_a_world_for_each_job = len(batches) >= context.config.settings.jobs
    shares = []
    for batch in batches:
        if has_a_world_for_each_job and len(batch) < _TRIALS_WORTH_A_WORKER:
            shares.append(batch)
        else:
            shares += [[trial] for trial in batch]
    pool.map(run_share, shares)


def _path(trial: _PendingTrial) -> str:
    return trial.plan.located.mutant.path


def _not_caught_yet(plan: TrialPlan) -> str:
    mutant, source = plan.located.mutant, plan.baseline.group.source
    where = f"{mutant.id}  {mutant.operator}  {mutant.path}:{mutant.span.line}"
    return f"{where}  not caught by {source.label} in the plain world"


def _run_pending(slot: WorkerSlot, context: TrialContext, trial: _PendingTrial) -> TrialOutcome:
    """Repeat the known catch if there is one, and run the whole plan if that falls short."""
    if trial.plan.baseline.group in context.groups_to_screen:
        return TrialOutcome(needs_screening=True)  # It might stop at the same test as another did.
    if trial.known_catch:
        outcome = repeat_catch(slot, context, trial.plan, trial.known_catch.test)
        if trial.known_catch.is_repeated_by(outcome):
            outcome.is_cached = True
            return outcome
    outcome, cache = run_trial(slot, context, trial.plan), context.config.cache
    # An earlier world may have caught the mutant meanwhile, and that catch is the one to keep.
    if cache and not _is_decided_before(trial.outcomes, trial.rank):
        cache.remember(trial.plan, outcome)
    return outcome
