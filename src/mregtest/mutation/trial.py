"""Carries out one plan. Nothing counts against a mutant unless a control run is clean."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.engine.worker import WorkerFault
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.model.mutant import Mutant, mutated_source
from mregtest.model.mutation.controls import CleanRuns
from mregtest.model.mutation.planning import TrialPlan
from mregtest.model.mutation.source_map import SourceMap
from mregtest.model.probes import MUTANT_RAN
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Change, ForkPoint, Step, TrialRequest
from mregtest.model.results import RunResult
from mregtest.model.source import file_of
from mregtest.model.verdicts import Errored, Flagged, TimedOut
from mregtest.mutation.baseline import GroupBaseline
from mregtest.mutation.changes import Changes, identity_of
from mregtest.mutation.findings import Finding, finding_in, verdict_of

_CONTROLS_WHEN_UNSURE = 4
_RUNS_THAT_SHOW_STABILITY = 5
_MOST_SET_ASIDE = 25
_STEPS_AHEAD = 3  # A control goes on a little, for the next mutant's sake.


@dataclass
class Outcome:
    verdict: Flagged | TimedOut | Errored | None = None  # None: nothing caught it here.
    touched: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)  # The probes of the functions that ran.
    died: bool = False  # A process ended without saying which functions it had run.
    caught_by: str | None = None  # The test or scenario behind the verdict, as reports name it.
    set_aside: list[str] = field(default_factory=list)  # Tests that proved flaky.
    ran_whole: bool = False


@dataclass(frozen=True)
class _Stage:
    steps: tuple[Step, ...]
    fork_point: ForkPoint
    files: tuple[str, ...] = ()  # To collect after a fresh import; none means all.


class Court:
    """What the trials of one command share."""

    def __init__(self, pool: WorkerPool, *, keep_traces: bool) -> None:
        self.workspace = pool.workspace
        self.setup = pool.setup
        self.settings = pool.setup.settings
        self.keep_traces = keep_traces
        self.clean_runs = CleanRuns()
        self._files = {shown: file for file, shown in pool.setup.audited.items()}
        self._changes: dict[SourceMap, Changes] = {}
        self._known: dict[GroupBaseline, str] = {}

    def changes(self, source_map: SourceMap) -> Changes:
        if source_map not in self._changes:
            self._changes[source_map] = Changes(source_map, self._files[source_map.shown])
        return self._changes[source_map]

    def write(self, text: str) -> str:
        path = self.workspace.new_path()
        Path(path).write_bytes(text.encode())
        return path

    def known_tests(self, suite: GroupBaseline) -> str:
        if suite not in self._known:
            names = dict.fromkeys(name for run in suite.group.runs for name in run.calls)
            self._known[suite] = self.write(json.dumps(list(names)))
        return self._known[suite]

    def try_plan(self, slot: WorkerSlot, plan: TrialPlan) -> Outcome:
        trial = _Trial(self, slot, plan)
        try:
            trial.outcome.verdict = trial.run()
        except WorkerFault as fault:
            trial.outcome.verdict = Errored(str(fault))
        return trial.outcome

    def try_one_test(self, slot: WorkerSlot, plan: TrialPlan, test: str) -> Outcome:
        """Run only the test that caught this mutant before. No verdict means nothing is known."""
        world_baseline = plan.world_baseline
        every = range(len(world_baseline.steps))
        positions = (
            world_baseline.positions_of.get(test) if world_baseline.suite.is_tests else every
        )
        if not positions:
            return Outcome()
        trial = _Trial(self, slot, replace(plan, likely=tuple(positions), whole=True, narrow=True))
        with suppress(WorkerFault):
            trial.outcome.verdict = trial.repeat_catch()
        return trial.outcome


class _Trial:
    def __init__(self, court: Court, slot: WorkerSlot, plan: TrialPlan) -> None:
        self._court = court
        self._slot = slot
        self._plan = plan
        self._reference = plan.world_baseline
        self._suite = plan.world_baseline.suite
        self._mutant = plan.subject.mutant
        self._proven = False
        self._narrow = plan.at_import and plan.narrow
        self.outcome = Outcome()
        forks = court.settings.isolation == "fork" and not court.settings.reference
        self._cold: ForkPoint = "cold" if forks else "never"
        self._point: ForkPoint = "warm" if forks and not plan.at_import else self._cold

    def run(self) -> Flagged | TimedOut | Errored | None:
        plan, steps = self._plan, self._reference.steps
        if plan.likely:
            stage, finding = self._attempt(tuple(steps[at] for at in plan.likely), whole=False)
            if finding and self._is_confirmed(stage, finding):
                return self._verdict(finding)
            passed = not plan.whole and (not finding or self._matches_its_control(stage))
            if passed and self._proven:
                return None
            if passed and self._narrow:  # Only other test files import the mutated one.
                self._narrow = False
                return self.run()
        return self._run_whole(list(steps))

    def repeat_catch(self) -> Flagged | TimedOut | None:
        """Run the likely tests and a control. The earlier catch stands in for a second run."""
        steps = tuple(self._reference.steps[position] for position in self._plan.likely)
        stage, finding = self._attempt(steps, whole=not self._suite.is_tests)
        if finding and self._controls_are_clean(stage, finding):
            return self._verdict(finding)
        return None

    def _matches_its_control(self, stage: _Stage) -> bool:
        """A trace may depend on the tests before it, as through a counter. In the same company
        the mutant may still do just what the unmutated code does, which spares a whole run."""
        by_trace = [step.expected not in (OUTCOME_ONLY, ANYTHING) for step in stage.steps]
        if not any(by_trace):
            return False
        pairs = list(zip(stage.steps, by_trace, strict=True))
        recording = tuple(it._replace(expected=None) if traced else it for it, traced in pairs)
        control = self._execute(replace(stage, steps=recording), identity_of(self._mutant))
        if control is None or control.difference or len(control.results) != sum(by_trace):
            return False
        if any(result["outcome"] != "passed" for result in control.results):
            return False
        hashes = (result["hash"] for result in control.results)
        steps = tuple(it._replace(expected=next(hashes)) if traced else it for it, traced in pairs)
        return self._attempt(steps, whole=False)[1] is None

    def _run_whole(self, steps: list[Step]) -> Flagged | TimedOut | Errored | None:
        self.outcome.ran_whole = True
        while len(self.outcome.set_aside) < _MOST_SET_ASIDE:
            stage, finding = self._attempt(tuple(steps), whole=True)
            if finding is None and (self._proven or not self._reference.imports(self._mutant.path)):
                return None
            if finding and self._is_confirmed(stage, finding):
                return self._verdict(finding)
            if self._point != "never":
                self._point = "never"  # Just as the baseline was run.
            elif finding is None:
                return Errored("the scenarios did not load the mutated file.")
            elif self._suite.is_tests and 0 <= finding.position < len(steps):
                self._set_aside(steps, finding)
            else:
                break
        return Errored("the unmutated code no longer behaves as it did in the baseline.")

    def _set_aside(self, steps: list[Step], finding: Finding) -> None:
        name, expected = finding.step.name, finding.step.expected
        if expected != ANYTHING:
            self.outcome.set_aside.append(name)
        if expected == ANYTHING or finding.limit:
            steps[:] = [step for step in steps if step.name != name]
        else:
            less = ANYTHING if expected == OUTCOME_ONLY else OUTCOME_ONLY
            steps[finding.position] = finding.step._replace(expected=less)

    def _attempt(self, steps: tuple[Step, ...], *, whole: bool) -> tuple[_Stage, Finding | None]:
        narrow = self._narrow and not whole
        files = sorted({file_of(step.name) for step in steps} if narrow else ())
        stage = _Stage(steps, self._point, tuple(files))
        execution = self._execute(stage, self._mutant)
        if execution is None or execution.unswappable:
            self._point = self._cold
            return self._attempt(steps, whole=whole)
        outcome, finished = self.outcome, execution.finished
        if finished is None:
            outcome.died = True
        else:
            self._proven = MUTANT_RAN in finished["hits"]
            outcome.touched.update(finished["touched"])
            # A test that lists a folder without the mutant is tried in other worlds anyway.
            if not self._reference.listing.isdisjoint(step.name for step in steps):
                outcome.touched.discard("dir-order")
            outcome.functions.update(hit for hit in finished["hits"] if "::" in hit)
        return stage, finding_in(execution, steps, self._reference)

    def _change(self, mutant: Mutant, point: ForkPoint) -> Change | None:
        court, subject = self._court, self._plan.subject
        changes = court.changes(subject.source_map)
        if point != "never" and subject.place.unit is not None:
            traces_calls = self._suite.is_tests and court.setup.values
            compiled = changes.for_swap(mutant, subject.place.unit, traces_calls=traces_calls)
            if compiled is not None or point == "warm":
                return compiled
        change = changes.for_import(mutant)
        if court.settings.reference:
            return replace(
                change, copy=court.write(mutated_source(subject.source_map.source, mutant))
            )
        return change

    def _execute(self, stage: _Stage, mutant: Mutant, shake: int = 0) -> RunResult | None:
        change = self._change(mutant, stage.fork_point)
        if change is None:
            return None
        world_baseline, suite, settings = self._reference, self._suite, self._court.settings
        request = TrialRequest(
            inputs=suite.group.inputs,
            steps=stage.steps,
            change=change,
            shake=shake,
            memory_limit=settings.memory_limit,
            load_steps=world_baseline.load_steps,
        )
        if not suite.is_tests:
            leaks_count = world_baseline.world.varies("state") and self._court.setup.values
            request = replace(
                request, watches_state=leaks_count and world_baseline is suite.world_baselines[0]
            )
        elif stage.files:
            request = replace(request, files=stage.files, collects_only_steps=self._plan.whole)
        elif self._plan.at_import and suite.group.whole:
            request = replace(request, known_tests=self._court.known_tests(self._suite))
        return self._slot.run(
            WorkerSpec(
                suite.source, world_baseline.world, stage.fork_point, "functions", suite.preload
            ),
            request,
            load_seconds=world_baseline.load_seconds,
        )

    def _controls_are_clean(self, stage: _Stage, finding: Finding) -> bool:
        self._court.workspace.check_disk()
        if finding.position >= 0 and finding.step.expected == ANYTHING:
            return False  # A test that is not trusted flags nothing, even by hanging.
        needed = max(finding.position, 0) + 1 if self._suite.is_tests else len(stage.steps)
        return all(self._control_is_clean(stage, needed, it) for it in self._shakes(finding))

    def _is_confirmed(self, stage: _Stage, finding: Finding) -> bool:
        if not self._controls_are_clean(stage, finding):
            return False
        if finding.limit or not self._may_be_luck(finding):
            return True
        again = self._execute(stage, self._mutant)
        repeated = again and finding_in(again, stage.steps, self._reference)
        return repeated is not None and repeated.position <= finding.position

    def _shakes(self, finding: Finding) -> Sequence[int]:
        suite, world = self._suite, self._reference.world
        if not suite.is_tests and not (world.varies("address") and world.varies("schedule")):
            return [0]
        reliance = suite.reliance.get(finding.step.name)
        by_trace = suite.is_tests and finding.step.expected != OUTCOME_ONLY
        shown_stable = len(suite.world_baselines) >= _RUNS_THAT_SHOW_STABILITY
        sure = not by_trace or (shown_stable and reliance and reliance.trust == "trace")
        return [1] if sure else range(1, 1 + _CONTROLS_WHEN_UNSURE)

    def _control_is_clean(self, stage: _Stage, needed: int, shake: int) -> bool:
        subject, prefix, clean = self._plan.subject, stage.steps[:needed], self._court.clean_runs
        # Which function was loaded anew can move a trace, but not an outcome.
        by_outcome = prefix[-1].expected == OUTCOME_ONLY
        loaded = None if by_outcome else subject.place.unit or subject.source_map
        manner = (self._reference, loaded, stage.fork_point, stage.files, shake)
        if not clean.cover(manner, prefix):
            control = replace(stage, steps=stage.steps[: needed + _STEPS_AHEAD])
            execution = self._execute(control, identity_of(self._mutant), shake)
            if execution is None or execution.unswappable:
                return False
            finding = finding_in(execution, control.steps, self._reference)
            clean.add(manner, control.steps[: max(finding.position, 0) if finding else None])
        return clean.cover(manner, prefix)

    def _may_be_luck(self, finding: Finding) -> bool:
        """Whether to see the mutant fall twice. One that opens a race need not fall each time."""
        if "schedule" in (self._mutant.axes or ()) and "schedule" in self.outcome.touched:
            return False
        calls = self._reference.run.calls.get(finding.step.name, ())
        risky = any("schedule" in it["touched"] or it["python"] or it["shared"] for it in calls)
        died = self.outcome.died
        return (
            risky
            or died
            or bool(self._reference.world.live)
            or len(self._suite.world_baselines) > 1
        )

    def _verdict(self, finding: Finding) -> Flagged | TimedOut:
        court = self._court
        self.outcome.caught_by = self._suite.source.full_name(finding.step.name)
        return verdict_of(finding, self._reference, court.workspace, keep_traces=court.keep_traces)
