"""Takes mutants through their trials, world after world, until each has its verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mregtest.execution.crew import Crew, Seat
from mregtest.model.progress import Progress
from mregtest.model.verdicts import Flagged, MutantVerdict
from mregtest.mutation.baseline import Baseline, Reference
from mregtest.mutation.planning import Plan, Planner, Subject
from mregtest.mutation.trial import Court, Outcome

# Starting a world costs about as much as this many trials, so fewer are not shared out.
_TRIALS_WORTH_A_WORKER = 40


class Trials(Protocol):
    """Where the outcomes of trials are kept."""

    def recall(self, plan: Plan) -> Outcome | None: ...
    def remember(self, plan: Plan, outcome: Outcome) -> None: ...


@dataclass
class Judgement:
    verdicts: dict[str, MutantVerdict] = field(default_factory=dict)
    work: Counter[str] = field(default_factory=Counter)  # Mutants "run", "cached" and "pruned".
    reads: set[str] = field(default_factory=set)  # What the mutants read, beyond the baseline.
    flaky: set[str] = field(default_factory=set)

    def add(self, other: "Judgement") -> None:
        self.verdicts |= other.verdicts
        self.work += other.work
        self.reads |= other.reads
        self.flaky |= other.flaky


@dataclass
class _Case:
    subject: Subject
    verdicts: dict[int, MutantVerdict] = field(default_factory=dict)  # By the rank of its trial.
    touched: set[str] = field(default_factory=set)
    work: str = "pruned"

    def is_settled_before(self, rank: int) -> bool:
        return any(earlier < rank for earlier in list(self.verdicts))


@dataclass(frozen=True)
class _Hearing:
    case: _Case
    plan: Plan
    rank: int  # The verdict is that of the lowest rank, whichever trial ends first.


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
                self._hear_all(batches, judgement)
        for case in cases:
            ran = case.work != "pruned"
            verdict = case.verdicts[min(case.verdicts)] if case.verdicts else None
            judgement.verdicts[case.subject.mutant.id] = verdict or planner.missed(
                case.subject, ran=ran
            )
            judgement.work[case.work] += 1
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
            hearing = _Hearing(case, plan, rank)
            if known := self._recall(plan):
                case.work = "cached" if case.work == "pruned" else case.work
                _note(hearing, known, judgement)
            else:
                hearings.append(hearing)
        return sorted(hearings, key=lambda hearing: not hearing.plan.at_import)

    def _recall(self, plan: Plan) -> Outcome | None:
        known = self._cache.recall(plan) if self._cache else None
        lacks_traces = self._court.keep_traces and known and isinstance(known.verdict, Flagged)
        return None if lacks_traces else known

    def _hear_all(self, batches: list[list[_Hearing]], judgement: Judgement) -> None:
        def hear(seat: Seat, hearings: list[_Hearing]) -> None:
            for hearing in hearings:
                if not hearing.case.is_settled_before(hearing.rank):
                    outcome = self._court.try_plan(seat, hearing.plan)
                    if self._cache:
                        self._cache.remember(hearing.plan, outcome)
                    hearing.case.work = "run"
                    _note(hearing, outcome, judgement)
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
    judgement.reads.update(it for it in outcome.rests_on if not it.startswith("code:"))
    judgement.flaky.update(outcome.set_aside)
