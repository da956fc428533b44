"""Takes mutants through their trials, world after world, until each has its verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mregtest.engine.pool import Crew, Seat
from mregtest.model.mutation.planning import Plan, Planner, Subject
from mregtest.model.progress import Progress
from mregtest.model.verdicts import MutantVerdict
from mregtest.mutation.baseline import Baseline, Reference
from mregtest.mutation.cache import KnownCatch
from mregtest.mutation.trial import Court, Outcome

# Starting a world costs about as much as this many trials, so fewer are not shared out.
_TRIALS_WORTH_A_WORKER = 40


class Trials(Protocol):
    """Where the outcomes of trials are kept."""

    def recall(self, plan: Plan) -> Outcome | KnownCatch | None: ...
    def remember(self, plan: Plan, outcome: Outcome) -> None: ...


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
    subject: Subject
    verdicts: dict[int, MutantVerdict] = field(default_factory=dict)  # By the rank of its trial.
    touched: set[str] = field(default_factory=set)
    work: set[str] = field(default_factory=set)  # Whether its trials were "run" or "cached".

    def is_settled_before(self, rank: int) -> bool:
        return any(earlier < rank for earlier in list(self.verdicts))


@dataclass(frozen=True)
class _Hearing:
    case: _Case
    plan: Plan
    rank: int  # The verdict is that of the lowest rank, whichever trial ends first.
    known_catch: KnownCatch | None = None


class Judge:
    def __init__(
        self,
        crew: Crew,
        baseline: Baseline,
        cache: Trials | None,
        progress: Progress,
        *,
        keep_traces: bool = False,
    ) -> None:
        self._crew = crew
        self._baseline = baseline
        self._cache = cache
        self._progress = progress
        self._court = Court(crew, keep_traces=keep_traces)

    def judge(self, subjects: Sequence[Subject]) -> Judgement:
        planner = Planner(self._baseline.suites, subjects)
        cases = [_Case(subject) for subject in subjects]
        judgement = Judgement()
        for references in planner.rounds():
            open_cases = [case for case in cases if not case.verdicts]
            batches = [
                self._hearings(planner, open_cases, reference, rank, judgement)
                for rank, reference in enumerate(references)
            ]
            if total := sum(map(len, batches)):
                later = references[0] is not references[0].suite.references[0]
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
        reference: Reference,
        rank: int,
        judgement: Judgement,
    ) -> list[_Hearing]:
        """The trials that this world needs and the cache cannot answer."""
        hearings = []
        for case in cases:
            if case.is_settled_before(rank):
                continue
            if self._court.settings.reference:
                plan: Plan | None = planner.plan_everything(case.subject, reference)
            else:
                plan = planner.plan(case.subject, reference, case.touched)
            if plan is None:
                continue
            known = self._cache.recall(plan) if self._cache else None
            if isinstance(known, Outcome):
                case.work.add("cached")
                _note(_Hearing(case, plan, rank), known, judgement)
            else:
                hearings.append(_Hearing(case, plan, rank, known))
        return sorted(hearings, key=lambda hearing: not hearing.plan.at_import)

    def _try(self, seat: Seat, hearing: _Hearing) -> Outcome:
        """Repeat the known catch if there is one, and run the whole plan if that falls short."""
        case, plan = hearing.case, hearing.plan
        if known := hearing.known_catch:
            outcome = self._court.try_one_test(seat, plan, known.test)
            if known.is_repeated_by(outcome):
                case.work.add("cached")
                return outcome
        outcome = self._court.try_plan(seat, plan)
        case.work.add("run")
        # An earlier world may have caught the mutant meanwhile, and that catch is the one to keep.
        if self._cache and not case.is_settled_before(hearing.rank):
            self._cache.remember(plan, outcome)
        return outcome

    def _hear_all(self, batches: list[list[_Hearing]], judgement: Judgement) -> None:
        def hear(seat: Seat, hearings: list[_Hearing]) -> None:
            for hearing in hearings:
                if not hearing.case.is_settled_before(hearing.rank):
                    _note(hearing, self._try(seat, hearing), judgement)
                self._progress.advance()

        busy = [batch for batch in batches if batch]
        enough_worlds = len(busy) >= self._court.settings.jobs
        shares = []
        for batch in busy:
            together = enough_worlds and len(batch) < _TRIALS_WORTH_A_WORKER
            shares += [batch] if together else [[hearing] for hearing in batch]
        self._crew.map(hear, shares)


def _note(hearing: _Hearing, outcome: Outcome, judgement: Judgement) -> None:
    hearing.case.touched |= outcome.touched
    if outcome.verdict is not None:
        hearing.case.verdicts[hearing.rank] = outcome.verdict
    judgement.flaky.update(outcome.set_aside)
