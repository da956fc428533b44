"""Judges mutants with `--scheduler`: sends shards of them to Dask workers, and merges the results.

Workers only run trials. The client reaches each verdict from their outcomes with its own baseline,
so a cluster cannot give a verdict that a local run would not.
"""

from collections.abc import Sequence
from contextlib import closing

from mregtest.audit.cluster.connection import Cluster, connected
from mregtest.audit.cluster.dispatcher import Dispatcher
from mregtest.audit.cluster.shard_results import ShardResult, needed_trials, trial_key
from mregtest.engine.pool import WorkerPool
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.model.mutation.decision import Decisions, TrialOutcome, decide
from mregtest.model.mutation.planning import MutantPlan
from mregtest.mutation.baseline import BaselineRuns
from mregtest.mutation.cache import KnownCatch, TrialCache
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.judging import judge_mutants, plan_mutants


def judge_on_cluster(
    pool: WorkerPool, config: MutationConfig, runs: BaselineRuns, mutants: Sequence[Mutant]
) -> Decisions:
    """Return what `judge_mutants` would, having run on the cluster what the cache cannot answer."""
    address, baseline = config.settings.scheduler, runs.complete()
    assert address is not None
    with config.timed("cluster"), connected(address) as cluster:
        plans = plan_mutants(config, baseline, mutants)
        to_send = [plan for plan in plans if _needs_a_worker(plan, baseline, config.cache)]
        decisions = _run_shards(cluster, pool, config, baseline, to_send)
    if unanswered := len(to_send) - len(decisions.verdicts):
        config.progress.note(
            f"Judging {unanswered} here, as no worker's result would hold on this machine."
        )
    rest = [mutant for mutant in mutants if mutant.id not in decisions.verdicts]
    decisions.add(judge_mutants(pool, config, runs, rest))
    return decisions


def _needs_a_worker(plan: MutantPlan, baseline: Baseline, cache: TrialCache | None) -> bool:
    """Return True if the mutant needs a trial about which the cache knows nothing."""
    outcomes: dict[int, TrialOutcome] = {}
    for rank, trial in needed_trials(plan, baseline, outcomes):
        known = cache.recall(trial) if cache else None
        if known is None:
            return True
        if isinstance(known, KnownCatch):
            return False
        outcomes[rank] = known
    return False


def _run_shards(
    cluster: Cluster,
    pool: WorkerPool,
    config: MutationConfig,
    baseline: Baseline,
    plans: Sequence[MutantPlan],
) -> Decisions:
    """Run the planned mutants on the cluster, and return the verdicts that its results give."""
    decisions = Decisions()
    if not plans:
        return decisions
    config.progress.stage(f"Mutating on {cluster.address}", len(plans))
    if not cluster.list_workers():
        config.progress.note(f"Waiting for a worker to join {cluster.address}.")
    plan_of = {plan.mutant.id: plan for plan in plans}
    dispatcher = Dispatcher(cluster, config, baseline, [plan.mutant for plan in plans])
    with closing(dispatcher.results()) as results:
        for shard, result in results:
            for trace in result.traces:
                pool.workspace.store_trace(trace)
            for mutant in shard:
                decisions.add(_decide_from(result, plan_of[mutant.id], baseline, config.cache))
            config.progress.advance(len(shard))
    return decisions


def _decide_from(
    result: ShardResult, plan: MutantPlan, baseline: Baseline, cache: TrialCache | None
) -> Decisions:
    """Cache one mutant's outcomes and return its verdict, or no verdict if one is missing."""
    outcomes: dict[int, TrialOutcome] = {}
    for rank, trial in needed_trials(plan, baseline, outcomes):
        outcome = result.outcomes.get(trial_key(rank, trial))
        if outcome is None:
            return Decisions()
        outcomes[rank] = outcome
        if cache:
            cache.remember(trial, outcome)
    return decide([plan], {plan.mutant.id: outcomes})
