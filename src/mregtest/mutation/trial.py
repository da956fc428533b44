"""Runs one trial: one mutant against one group of scenarios in one world.

Nothing counts against the mutant unless a control run is clean. If it is not, the trial falls back
from the likely tests to the whole group, then to a fresh interpreter, and at last trusts the flaky
test less.
"""

import json
import logging
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.engine.worker import WorkerFault
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.model.comparison.divergence import first_divergence
from mregtest.model.mutant import Mutant, mutated_source
from mregtest.model.mutation.baseline import GroupBaseline
from mregtest.model.mutation.confirmation import (
    CleanControls,
    can_count,
    control_shakes,
    needs_second_run,
    with_less_trust,
)
from mregtest.model.mutation.decision import TrialOutcome
from mregtest.model.mutation.findings import Finding, finding_in, verdict_of
from mregtest.model.mutation.ordering import is_costly
from mregtest.model.mutation.planning import TrialPlan
from mregtest.model.probes import MUTANT_RAN
from mregtest.model.requests import (
    ANYTHING,
    OUTCOME_ONLY,
    Change,
    Collected,
    ForkPoint,
    Step,
    TrialRequest,
)
from mregtest.model.results import RunResult
from mregtest.model.source import file_of
from mregtest.model.trace import Divergence, FoldedDivergence
from mregtest.model.verdicts import Errored, Flagged, TimedOut
from mregtest.mutation.changes import ChangeCompiler, control_for
from mregtest.mutation.config import MutationConfig

logger = logging.getLogger(__name__)

_MOST_FLAKY_TESTS = 25
_STEPS_AHEAD = 3  # A control goes on for this many steps more, since the next mutant may need them.


class TrialContext:
    """What the trials of one command share."""

    def __init__(self, pool: WorkerPool, config: MutationConfig) -> None:
        self.workspace = pool.workspace
        self.config = config
        self.compiler = ChangeCompiler(config.audited)
        self.clean_controls = CleanControls()
        self.file_of_test_names = cache(self._write_test_names)
        self.groups_to_screen: set[GroupBaseline] = set()
        self.groups_that_vary: set[GroupBaseline] = set()  # They will need their whole baseline.
        self.relaxed_steps: dict[Hashable, tuple[list[Step], list[str]]] = {}
        self.files_with_own_server: set[str] = set()  # The paths that reports show.

    def _write_test_names(self, group: GroupBaseline) -> str:
        names = dict.fromkeys(name for run in group.scenarios.runs for name in run.calls)
        return self.workspace.write_file(json.dumps(list(names)))


def run_trial(slot: WorkerSlot, context: TrialContext, plan: TrialPlan) -> TrialOutcome:
    """Carry out a plan. A worker that breaks gives the verdict `error`."""
    trial = _Trial(slot, context, plan)
    try:
        trial.outcome.verdict = trial.run()
    except WorkerFault as fault:
        trial.outcome.verdict = Errored(str(fault))
    trial.log("%s", trial.outcome.verdict.name if trial.outcome.verdict else "nothing caught it")
    return trial.outcome


def repeat_catch(
    slot: WorkerSlot, context: TrialContext, plan: TrialPlan, test: str
) -> TrialOutcome:
    """Run only the test that caught this mutant before. With no verdict, nothing is known."""
    baseline = plan.baseline
    every = range(len(baseline.steps))
    positions = baseline.positions_by_name.get(test) if baseline.group.is_tests else every
    if not positions:
        return TrialOutcome()
    trial = _Trial(slot, context, replace(plan, likely=tuple(positions), whole=True, narrow=True))
    with suppress(WorkerFault):
        trial.outcome.verdict = trial.run_likely_once()
    trial.log("%s %s it again", test, "caught" if trial.outcome.verdict else "did not catch")
    return trial.outcome


def run_steps(
    slot: WorkerSlot,
    context: TrialContext,
    plan: TrialPlan,
    steps: Sequence[Step],
    *,
    control: bool,
) -> RunResult:
    """Run these steps once under the plan's mutant or its control, and confirm nothing."""
    mutant = plan.located.mutant
    trial = _Trial(slot, context, replace(plan, narrow=False))
    return trial.run_once(tuple(steps), control_for(mutant) if control else mutant)


@dataclass(frozen=True)
class _Attempt:
    """Some steps, and the way in which they are run. A control repeats both."""

    steps: tuple[Step, ...]
    fork_point: ForkPoint
    collects: Collected = "everything"
    contents_folder: str = ""


class _Trial:
    """One trial under way."""

    def __init__(self, slot: WorkerSlot, context: TrialContext, plan: TrialPlan) -> None:
        self.outcome = TrialOutcome()
        self._slot = slot
        self._context = context
        self._plan = plan
        self._baseline = plan.baseline
        self._group = plan.baseline.group
        self._mutant = plan.located.mutant
        self._mutant_ran = False
        self._globals_digest: str | None = None
        self._collects_few_files = plan.narrow and self._group.is_tests
        settings = context.config.settings
        forks = settings.isolation == "fork" and not settings.reference
        self._import_point: ForkPoint = "cold" if forks else "never"
        self._fork_point: ForkPoint = "warm" if forks and not plan.at_import else self._import_point

    def log(self, message: str, *arguments: object) -> None:
        logger.info(f"%s in world %s: {message}", self._mutant.id, self._baseline.world, *arguments)

    def run(self) -> Flagged | TimedOut | Errored | None:
        """Run the likely steps, and then all steps if the plan or the result calls for that."""
        if not self._plan.likely:
            return self._run_whole_group()
        attempt, finding = self._try(self._likely_steps(), whole=False)
        if finding and (verdict := self._confirmed_verdict(attempt, finding)):
            return verdict
        is_missed = not self._plan.whole and (not finding or self._matches_its_control(attempt))
        if is_missed and self._mutant_ran:
            return self._run_whole_group() if self._leaves_other_globals(attempt) else None
        if is_missed and attempt.collects != "everything":
            self._collects_few_files = False  # Only other test files import the mutated one.
            return self.run()
        return self._run_whole_group()

    def run_likely_once(self) -> Flagged | TimedOut | None:
        """Run the likely steps and a control. An earlier catch stands in for the second run."""
        attempt, finding = self._try(self._likely_steps(), whole=not self._group.is_tests)
        if finding and self._controls_are_clean(attempt, finding):
            return self._verdict(attempt, finding)
        return None

    def run_once(self, steps: tuple[Step, ...], mutant: Mutant) -> RunResult:
        """Run the steps under a mutant, by a fresh import if it cannot be swapped in."""
        run = self._execute(_Attempt(steps, self._fork_point), mutant)
        if run is None or run.unswappable:
            self._fork_point = self._import_point
            return self.run_once(steps, mutant)
        return run

    def _likely_steps(self) -> tuple[Step, ...]:
        return tuple(self._baseline.steps[position] for position in self._plan.first_positions)

    def _run_whole_group(self) -> Flagged | TimedOut | Errored | None:
        self.outcome.ran_whole = True
        if self._baseline.is_partial:
            self.outcome.needs_all_tests = not self._passes_as_in_plain_world()
            return None
        # Tests that proved flaky beside another mutant would cost two more runs each.
        key = self._baseline, self._plan.later_calls
        steps, flaky = self._context.relaxed_steps.get(key, (self._plan.all_steps, []))
        self.outcome.flaky_tests = flaky.copy()
        while len(self.outcome.flaky_tests) < _MOST_FLAKY_TESTS:
            attempt, finding = self._try(tuple(steps), whole=True)
            if finding is None and (
                self._mutant_ran or not self._baseline.imports(self._mutant.path)
            ):
                return None
            if finding and (verdict := self._confirmed_verdict(attempt, finding)):
                return verdict
            if finding and not self._group.is_screened:
                self.outcome.needs_screening = True  # That is far cheaper than what follows.
                self._context.groups_to_screen.add(self._group)
                return None
            if self._fork_point != "never":
                self._fork_point = "never"  # The baseline was run this way.
            elif finding is None:
                return Errored("the scenarios did not load the mutated file.")
            elif self._group.is_tests and 0 <= finding.position < len(steps):
                if finding.step.expected != ANYTHING:
                    self.outcome.flaky_tests.append(finding.step.name)
                steps = with_less_trust(steps, finding)
                self._context.relaxed_steps[key] = steps, self.outcome.flaky_tests.copy()
            else:
                break
        return Errored("the unmutated code no longer behaves as it did in the baseline.")

    def _passes_as_in_plain_world(self) -> bool:
        """Return True if each test gives, under the mutant, its trace of the plain world.

        That shows a miss with no baseline of the whole suite here. A difference shows nothing.
        """
        if not self._plan.assumes_plain_traces or self._group in self._context.groups_that_vary:
            return False
        self._baseline = self._group.as_in_plain_world(
            self._baseline, self._context.config.settings
        )
        _, finding = self._try(tuple(self._baseline.steps), whole=True)
        if finding:
            self._context.groups_that_vary.add(self._group)
        return finding is None and self._mutant_ran

    def _leaves_other_globals(self, attempt: _Attempt) -> bool:
        """Return True if the mutant's last run may have left something for other tests to see."""
        if not self._plan.compares_globals:
            return False
        if self._globals_digest is None:
            return True
        control = self._execute(attempt, control_for(self._mutant))
        usual = control and control.finished and control.finished.get("globals_digest")
        return usual != self._globals_digest

    def _matches_its_control(self, attempt: _Attempt) -> bool:
        """Return True if the mutant does just what the unmutated code does in the same steps.

        A trace may depend on the tests before it, as through a counter, and so differ from the
        baseline's when only some tests run. This check spares a run of them all.
        """
        recording = tuple(
            step if step.expected in (OUTCOME_ONLY, ANYTHING) else step._replace(expected=None)
            for step in attempt.steps
        )
        recorded = sum(step.expected is None for step in recording)
        if not recorded:
            return False
        control = self._execute(replace(attempt, steps=recording), control_for(self._mutant))
        if control is None or control.difference or len(control.results) != recorded:
            return False
        if any(result["outcome"] != "passed" for result in control.results):
            return False
        hashes = (result["hash"] for result in control.results)
        steps = tuple(
            step._replace(expected=next(hashes)) if step.expected is None else step
            for step in recording
        )
        return self._try(steps, whole=False)[1] is None

    def _try(self, steps: tuple[Step, ...], *, whole: bool) -> tuple[_Attempt, Finding | None]:
        """Run the mutant on these steps, by a fresh import if it cannot be swapped in."""
        attempt = _Attempt(steps, self._fork_point)
        if self._fork_point != "warm" and self._collects_few_files and not whole:
            # Collecting only the named functions may miss some, so a whole run must follow.
            attempt = replace(attempt, collects="functions" if self._plan.whole else "files")
        self.log("running %d steps, fork point %s", len(steps), self._fork_point)
        run = self._execute(attempt, self._mutant)
        if run is None or run.unswappable:
            self._fork_point = self._import_point
            return self._try(steps, whole=whole)
        if run.finished is None:
            self.outcome.died = True
        else:
            hits = run.finished["hits"]
            self._mutant_ran = MUTANT_RAN in hits
            self._globals_digest = run.finished.get("globals_digest")
            self.outcome.functions.update(hit for hit in hits if "::" in hit)
            self.outcome.touched.update(run.finished["touched"])
            # A test that lists a folder without the mutant is tried in other worlds anyway.
            if any(step.name in self._baseline.scenarios_that_list_folders for step in steps):
                self.outcome.touched.discard("dir-order")
        return attempt, finding_in(run, steps, self._baseline)

    def _confirmed_verdict(self, attempt: _Attempt, finding: Finding) -> Flagged | TimedOut | None:
        """Return the verdict of a finding, or None if it cannot be confirmed."""
        touched, died = self.outcome.touched, self.outcome.died
        must_repeat = needs_second_run(finding, self._mutant, self._baseline, touched, died=died)
        if must_repeat and (alone := self._alone(attempt, finding)):
            repeated = self._repeated(alone, 0)
            if repeated and self._controls_are_clean(alone, repeated):
                return self._verdict(alone, repeated)
        if not self._controls_are_clean(attempt, finding):
            self.log("%s differed, but its control was not clean", finding.step.name)
            return None
        if must_repeat and not self._repeated(attempt, finding.position):
            self.log("%s differed once, and not when run again", finding.step.name)
            return None
        return self._verdict(attempt, finding)

    def _alone(self, attempt: _Attempt, finding: Finding) -> _Attempt | None:
        """Return an attempt with only the test that differed, if that is likely to save time.

        Most tests show a mutant without those before them, which then need not run twice more.
        """
        if not self._group.is_tests or not 0 <= finding.position < len(attempt.steps):
            return None
        if attempt.fork_point == "warm":
            return replace(attempt, steps=(finding.step,)) if finding.position else None
        alone = replace(attempt, steps=(finding.step,), collects="functions")
        return None if alone == attempt or self._context.config.settings.reference else alone

    def _repeated(self, attempt: _Attempt, position: int) -> Finding | None:
        """Run the mutant again, and return its finding unless that comes after this position."""
        again = self._execute(attempt, self._mutant)
        finding = again and finding_in(again, attempt.steps, self._baseline)
        return finding if finding and finding.position <= position else None

    def _controls_are_clean(self, attempt: _Attempt, finding: Finding) -> bool:
        self._context.workspace.raise_if_disk_is_full()
        needed = max(finding.position, 0) + 1 if self._group.is_tests else len(attempt.steps)
        return can_count(finding) and all(
            self._control_is_clean(attempt, needed, shake)
            for shake in control_shakes(finding, self._baseline)
        )

    def _control_is_clean(self, attempt: _Attempt, needed: int, shake: int) -> bool:
        """Return True if the unmutated code passes the first `needed` steps of the attempt."""
        located, clean = self._plan.located, self._context.clean_controls
        steps = attempt.steps[:needed]
        # Which function was loaded anew can move a trace, but not an outcome.
        reloaded = located.location.function or located.source_map
        is_by_outcome = steps[-1].expected == OUTCOME_ONLY
        is_narrow = attempt.collects != "everything"
        files = frozenset(file_of(step.name) for step in attempt.steps if is_narrow)
        way = (attempt.fork_point, attempt.collects, files, None if is_by_outcome else reloaded)
        conditions = (self._baseline, way, shake)
        if not clean.cover(conditions, steps):
            ahead = takewhile(self._is_cheap, attempt.steps[needed : needed + _STEPS_AHEAD])
            control = replace(attempt, steps=(*steps, *ahead))
            run = self._execute(control, control_for(self._mutant), shake)
            if run is None or run.unswappable:
                return False
            finding = finding_in(run, control.steps, self._baseline)
            clean.add(conditions, control.steps[: max(finding.position, 0) if finding else None])
        return clean.cover(conditions, steps)

    def _is_cheap(self, step: Step) -> bool:
        return not any(map(is_costly, self._baseline.run.calls.get(step.name, ())))

    def _execute(self, attempt: _Attempt, mutant: Mutant, shake: int = 0) -> RunResult | None:
        """Send one request. Returns None if the mutant cannot be compiled for this fork point."""
        change = self._change(mutant, attempt.fork_point)
        if change is None:
            return None
        baseline, group = self._baseline, self._group
        request = TrialRequest(
            inputs=group.scenarios.inputs,
            steps=attempt.steps,
            change=change,
            shake=shake,
            contents_folder=attempt.contents_folder,
            memory_limit=self._context.config.settings.memory_limit,
            load_steps=baseline.load_steps,
        )
        if self._plan.compares_globals and not self.outcome.ran_whole:
            request = replace(request, digested_globals=group.changed_globals)
        if not group.is_tests:
            leaks_count = baseline.world.varies("state") and group.compares_values
            request = replace(request, watches_state=leaks_count and baseline.is_plain)
        elif attempt.collects != "everything":
            request = replace(request, collects=attempt.collects)
        elif self._plan.at_import and group.scenarios.whole:
            request = replace(request, known_tests=self._context.file_of_test_names(group))
        spec = WorkerSpec(
            group.source, baseline.world, attempt.fork_point, "functions", group.standard_modules
        )
        if attempt.fork_point == "cold" and mutant.path in self._context.files_with_own_server:
            spec = replace(spec, fork_file=change.file)
        if group.partial_source is not None and baseline.is_partial:
            # The fork server that replayed the tests is still there, so it serves this too.
            spec = replace(spec, source=group.partial_source, probes="statements")
        return self._slot.run(spec, request, load_seconds=baseline.load_seconds)

    def _change(self, mutant: Mutant, fork_point: ForkPoint) -> Change | None:
        compiler, located = self._context.compiler, replace(self._plan.located, mutant=mutant)
        if fork_point != "never" and located.location.function is not None:
            traces_calls = self._group.is_tests and self._group.compares_values
            compiled = compiler.for_swap(located, traces_calls=traces_calls)
            if compiled is not None or fork_point == "warm":
                return compiled
        change = compiler.for_import(mutant)
        if self._context.config.settings.reference:
            text = mutated_source(located.source_map.source, mutant)
            return replace(change, copy=self._context.workspace.write_file(text))
        return change

    def _verdict(self, attempt: _Attempt, finding: Finding) -> Flagged | TimedOut:
        self.outcome.caught_by = self._group.source.full_name(finding.step.name)
        workspace, keeps_traces = self._context.workspace, self._context.config.keeps_traces
        verdict = verdict_of(finding, self._baseline, workspace, keeps_traces=keeps_traces)
        is_folded = isinstance(getattr(verdict, "divergence", None), FoldedDivergence)
        if isinstance(verdict, Flagged) and is_folded and self._group.is_tests:
            return replace(
                verdict, divergence=self._unfolded(attempt, finding) or verdict.divergence
            )
        return verdict

    def _unfolded(self, attempt: _Attempt, finding: Finding) -> Divergence | None:
        """Run the test with and without the mutant again, to look inside the digests."""
        workspace = self._context.workspace
        steps = (*attempt.steps[: finding.position], finding.step._replace(expected=None))
        with workspace.keeping_contents() as (folder, contents):
            recording = replace(attempt, steps=steps, contents_folder=folder)
            runs = [
                self._execute(recording, one) for one in (control_for(self._mutant), self._mutant)
            ]
            traces = [
                workspace.trace_lines(run.results[-1]["hash"])
                for run in runs
                if run and run.results
            ]
            if len(traces) < len(runs):
                return None
            return first_divergence(
                traces[0], traces[1], run=self._baseline.world.index, contents=contents
            )
