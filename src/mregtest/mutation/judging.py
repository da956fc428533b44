"""Takes mutants through their trials, world after world, until each has its verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.model.mutation.planning import LocatedMutant, Planner, TrialPlan
from mregtest.model.progress import Progress
from mregtest.model.verdicts import MutantVerdict
from mregtest.mutation.baseline import Baseline, WorldBaseline
from mregtest.mutation.cache import KnownCatch
from mregtest.mutation.trial import Court, Outcome

# Starting a world costs about as much as this many trials, so fewer are not shared out.
_TRIALS_WORTH_A_WORKER = 40


class Trials(Protocol):
    """Where the outcomes of trials are kept."""

    def recall(self, plan: TrialPlan) -> Outcome | KnownCatch | None: ...
    def remember(self, plan: TrialPlan, outcome: Outcome) -> None: ...


@dataclass
class Judgement:
    verdicts: dict[str, MutantVerdict] = field(default_factory=dict)
    work: Counter[str] = field(default_factory=Counter)  # Mutants "run", "cached" and "pruned".
    flaky: set[str] = field(default_factory=set)

    def add(self, other: "Judgement") -> None:
        self.verdicts |= other.verdicts
        self.work += other.work
        self.flaky |= other.flaky


@dataclass
class _Case:
    subject: LocatedMutant
    verdicts: dict[int, MutantVerdict] = field(default_factory=dict)  # By the rank of its trial.
    touched: set[str] = field(default_factory=set)
    work: set[str] = field(default_factory=set)  # Whether its trials were "run" or "cached".

    def is_settled_before(self, rank: int) -> bool:
        return any(earlier < rank for earlier in list(self.verdicts))


@dataclass(frozen=True)
class _Hearing:
    case: _Case
    plan: TrialPlan
    rank: int  # The verdict is that of the lowest rank, whichever trial ends first.
    known_catch: KnownCatch | None = None


class Judge:
    def __init__(
        self,
        pool: WorkerPool,
        baseline: Baseline,
        cache: Trials | None,
        progress: Progress,
        *,
        keep_traces: bool = False,
    ) -> None:
        self._pool = pool
        self._baseline = baseline
        self._cache = cache
        self._progress = progress
        self._court = Court(pool, keep_traces=keep_traces)

    def judge(self, subjects: Sequence[LocatedMutant]) -> Judgement:
        planner = Planner(self._baseline.suites, subjects)
        cases = [_Case(subject) for subject in subjects]
        judgement = Judgement()
        for world_baselines in planner.rounds():
            open_cases = [case for case in cases if not case.verdicts]
            batches = [
                self._hearings(planner, open_cases, world_baseline, rank, judgement)
                for rank, world_baseline in enumerate(world_baselines)
            ]
            if total := sum(map(len, batches)):
                later = world_baselines[0] is not world_baselines[0].suite.world_baselines[0]
                self._progress.stage("Trying other worlds" if later else "Mutating", total)
                # Known catches go first, since each spares its mutant the later worlds.
                known = [[one for one in batch if one.known_catch] for batch in batches]
                others = [[one for one in batch if not one.known_catch] for batch in batches]
                self._hear_all(known, judgement)
                self._hear_all(others, judgement)
        for case in cases:
            ran = bool(case.work)
            verdict = case.verdicts[min(case.verdicts)] if case.verdicts else None
            judgement.verdicts[case.subject.mutant.id] = verdict or planner.missed(
                case.subject, ran=ran
            )
            judgement.work["run" if "run" in case.work else "cached" if ran else "pruned"] += 1
        return judgement

    def _hearings(
        self,
        planner: Planner,
        cases: Sequence[_Case],
        world_baseline: WorldBaseline,
        rank: int,
        judgement: Judgement,
    ) -> list[_Hearing]:
        """The trials that this world needs and the cache cannot answer."""
        hearings = []
        for case in cases:
            if case.is_settled_before(rank):
                continue
            if self._court.settings.reference:
                plan: TrialPlan | None = planner.plan_everything(case.subject, world_baseline)
            else:
                plan = planner.plan(case.subject, world_baseline, case.touched)
            if plan is None:
                continue
            known = self._cache.recall(plan) if self._cache else None
            if isinstance(known, Outcome):
                case.work.add("cached")
                _note(_Hearing(case, plan, rank), known, judgement)
            else:
                hearings.append(_Hearing(case, plan, rank, known))
        return sorted(hearings, key=lambda hearing: not hearing.plan.at_import)

    def _try(self, slot: WorkerSlot, hearing: _Hearing) -> Outcome:
        """Repeat the known catch if there is one, and run the whole plan if that falls short."""
        case, plan = hearing.case, hearing.plan
        if known := hearing.known_catch:
            outcome = self._court.try_one_test(slot, plan, known.test)
            if known.is_repeated_by(outcome):
                case.work.add("cached")
                return outcome
        outcome = self._court.try_plan(slot, plan)
        case.work.add("run")
        # An earlier world may have caught the mutant meanwhile, and that catch is the one to keep.
        if self._cache and not case.is_settled_before(hearing.rank):
            self._cache.remember(plan, outcome)
        return outcome

    def _hear_all(self, batches: list[list[_Hearing]], judgement: Judgement) -> None:
        def hear(slot: WorkerSlot, hearings: list[_Hearing]) -> None:
            for hearing in hearings:
                if not hearing.case.is_settled_before(hearing.rank):
                    _note(hearing, self._try(slot, hearing), judgement)
                self._progress.advance()

        busy = [batch for batch in batches if batch]
        enough_worlds = len(busy) >= self._court.settings.jobs
        shares = []
        for batch in busy:
            together = enough_worlds and len(batch) < _TRIALS_WORTH_A_WORKER
            shares += [batch] if together else [[hearing] for hearing in batch]
        self._pool.map(hear, shares)


def _note(hearing: _Hearing, outcome: Outcome, judgement: Judgement) -> None:
    hearing.case.touched |= outcome.touched
    if outcome.verdict is not None:
        hearing.case.verdicts[hearing.rank] = outcome.verdict
    judgement.flaky.update(outcome.set_aside)
