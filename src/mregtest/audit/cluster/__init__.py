"""Judges mutants on a Dask cluster."""

from collections.abc import Sequence
from contextlib import closing

from mregtest.audit.cluster.dask_client import connected
from mregtest.audit.cluster.dispatch import Dispatch
from mregtest.engine.pool import WorkerPool
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.model.mutation.decision import Decisions
from mregtest.mutation.command import judge_mutants
from mregtest.mutation.config import MutationConfig


def judge_on_cluster(
    pool: WorkerPool, config: MutationConfig, baseline: Baseline, mutants: Sequence[Mutant]
) -> Decisions:
    """Return what `judge_mutants` would. Mutants that no worker judged are judged here."""
    address, decisions = config.settings.scheduler, Decisions()
    assert address is not None
    if to_send := [mutant for mutant in mutants if mutant.ignored is None]:
        with config.timed("cluster"), connected(address) as cluster:
            config.progress.stage(f"Mutating on {address}", len(to_send))
            if not cluster.roll_call():
                config.progress.note(f"Waiting for a worker to join {address}.")
            with closing(Dispatch(cluster, config, baseline, to_send).results()) as results:
                for batch, transcript in results:
                    decisions.add(transcript.decisions)
                    for trace in transcript.traces:
                        pool.workspace.store_trace(trace)
                    config.progress.advance(len(batch))
    rest = [mutant for mutant in mutants if mutant.id not in decisions.verdicts]
    decisions.add(judge_mutants(pool, config, baseline, rest))
    return decisions
