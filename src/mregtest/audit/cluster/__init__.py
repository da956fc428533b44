"""Judging mutants on a Dask cluster.

Workers only run trials. The client reaches each verdict from their outcomes, with its own
baseline, planner and cache, so a cluster cannot give a verdict that a local run would not.
"""

from collections.abc import Sequence
from contextlib import closing
from time import monotonic

from mregtest.audit.cluster.dask_client import connected
from mregtest.audit.cluster.dispatch import Dispatch
from mregtest.audit.cluster.transcript import Transcript, trial_key
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.planning import TrialPlan, locate
from mregtest.model.progress import Silent
from mregtest.model.verdicts import Errored
from mregtest.mutation.cache import KnownCatch
from mregtest.mutation.campaign import Campaign
from mregtest.mutation.judging import Judge, Judgement
from mregtest.mutation.trial import Outcome

_UNTRIED = Errored("no trial has been run.")


def judge_on_cluster(stages: Campaign, mutants: Sequence[Mutant]) -> Judgement:
    """Gives what `stages.judge(mutants)` would."""
    address, progress = stages.settings.scheduler, stages.config.progress
    assert address is not None
    review, started = _Review(stages), monotonic()
    with connected(address) as cluster:
        if untried := review.settle([it for it in mutants if it.ignored is None], Transcript()):
            progress.stage(f"Mutating on {address}", len(untried))
            if not cluster.roll_call():
                progress.note(f"Waiting for a worker to join {address}.")
            with closing(Dispatch(cluster, stages, untried).results()) as results:
                for batch, transcript in results:
                    review.settle(batch, transcript)
                    progress.advance(len(batch))
    stages.timings["cluster"] = round(stages.timings.get("cluster", 0) + monotonic() - started, 3)
    judgement = review.judgement
    rest = [mutant for mutant in mutants if mutant.id not in judgement.verdicts]
    if count := sum(mutant.ignored is None for mutant in rest):
        progress.note(f"Judging {count} here, as no worker's result would hold on this machine.")
    judgement.add(stages.judge(rest))
    return judgement


class _Review:
    """Reaches verdicts from the workers' outcomes and the cache.

    It stands in for its judge's cache and has an answer for every trial, so the judge runs nothing
    but the one test behind each known catch.
    """

    def __init__(self, stages: Campaign) -> None:
        self._stages = stages
        self._cache = stages.cache
        self._judge = Judge(
            stages.runner.pool, stages.baseline, self, Silent(), keep_traces=stages.keep_traces
        )
        self._transcript = Transcript()
        self._answered: dict[str, str] = {}  # The work that each mutant took, by its id.
        self.judgement = Judgement()

    def settle(self, mutants: Sequence[Mutant], transcript: Transcript) -> list[Mutant]:
        """Gives a verdict to each mutant whose trials are all known, and returns the others."""
        self._transcript, self._answered = transcript, {}
        for trace in transcript.traces:
            self._stages.runner.pool.workspace.store_trace(trace)
        source_map = self._stages.config.code.source_map
        found = self._judge.judge([locate(it, source_map(it.path)) for it in mutants])
        if self._cache:
            self._cache.save()
        found.verdicts = {key: it for key, it in found.verdicts.items() if it is not _UNTRIED}
        found.work.clear()
        found.work.update(self._answered.get(key, "pruned") for key in found.verdicts)
        self.judgement.add(found)
        return [mutant for mutant in mutants if mutant.id not in found.verdicts]

    def recall(self, plan: TrialPlan) -> Outcome | KnownCatch:
        key = plan.subject.mutant.id
        if outcome := self._transcript.outcomes.get(trial_key(plan)):
            self.remember(plan, outcome)
            return outcome
        known = self._cache.recall(plan) if self._cache else None
        if known is None:
            return Outcome(_UNTRIED)
        self._answered.setdefault(key, "cached")
        return known

    def remember(self, plan: TrialPlan, outcome: Outcome) -> None:
        self._answered[plan.subject.mutant.id] = "run"
        if self._cache:
            self._cache.remember(plan, outcome)
