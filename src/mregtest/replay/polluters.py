"""Finds the tests without which another test does not fail, and what they leave behind.

Each experiment gives pytest the very targets that the report will print, so the printed command
is one that was seen to reproduce the failure.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mregtest._bisection import smallest
from mregtest.replay.command_lines import may_agree_by_chance, selection, target_of_test
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.replay.records import RecordStore
from mregtest.replay.runs import Job, Runner
from mregtest.replay.verdicts import Changed, Errored, StateLeak, Unstable
from mregtest.worker.protocol.results import CallResult
from mregtest.worker.protocol.source import ScenarioSource, file_of

# Enough to find two polluters among thousands of tests. A test that fails by chance misleads the
# bisection, which could then take one experiment for every test.
_MOST_EXPERIMENTS = 60


@dataclass(frozen=True)
class _FailingTest:
    """How one test failed among all the others."""

    judged: ReplayVerdict
    runs: list[WorldRun]  # One run that fails, or two that differ.
    # Given the test's result in each of those worlds, it tells whether the failure is there.
    is_shown_by: Callable[[list[CallResult]], bool]

    @property
    def name(self) -> str:
        return self.judged.scenario.name

    @property
    def group(self) -> ScenarioGroup:
        return self.judged.scenario.group

    def recurs_in(self, runs: Sequence[WorldRun]) -> bool:
        """Return True if the test fails in the same way in these runs."""
        if not all(self.name in run.calls for run in runs):
            return False
        return self.is_shown_by([run.calls[self.name][-1] for run in runs])


class _TooManyExperiments(Exception):
    """Ends a bisection that has used up its experiments."""


def with_polluters(runner: Runner, judged: Sequence[ReplayVerdict]) -> list[ReplayVerdict]:
    """Return `judged`, with the polluters of each test that does not fail on its own."""
    failures = [failure for one in judged if (failure := _failure_of(runner, one))]
    search = _PolluterSearch(runner)
    found = {
        failure.name: search.explain(failure) for failure in _not_shown_alone(runner, failures)
    }
    return [found.get(one.scenario.name, one) for one in judged]


def _failure_of(runner: Runner, judged: ReplayVerdict) -> _FailingTest | None:
    """Return how a test failed, or None if it is no failure that other tests could cause."""
    scenario, verdict = judged.scenario, judged.verdict
    runs, results = scenario.group.runs, scenario.results
    if not scenario.group.whole or len(runs[0].calls) < 2:
        return None
    if isinstance(verdict, Errored) and results[0]["outcome"] == "failed":
        return _FailingTest(judged, runs[:1], lambda again: again[0]["outcome"] == "failed")
    if isinstance(verdict, Changed):
        record = RecordStore(runner.settings.replays_folder).read(scenario.name)
        recorded = record and record.hash
        return _FailingTest(judged, runs[:1], lambda again: again[0]["hash"] != recorded)
    if isinstance(verdict, Unstable) and may_agree_by_chance(verdict, runner.settings):
        return None
    if not isinstance(verdict, Unstable | StateLeak):
        return None
    at = scenario.worlds.index(verdict.world)
    pair = [runs[0], runs[at]]
    if not all(scenario.name in run.calls for run in pair):
        return None
    if results[0]["outcome"] != results[at]["outcome"]:
        return _FailingTest(judged, pair, lambda again: again[0]["outcome"] != again[1]["outcome"])
    return _FailingTest(judged, pair, lambda again: again[0]["hash"] != again[1]["hash"])


def _source_of(runner: Runner, source: ScenarioSource, targets: Sequence[str]) -> ScenarioSource:
    """Return `source` with these targets, which are relative to the root, as its arguments."""
    arguments = (
        str(runner.settings.root / file_of(target)) + target[len(file_of(target)) :]
        for target in targets
    )
    return replace(source, arguments=tuple(arguments))


def _not_shown_alone(runner: Runner, failures: list[_FailingTest]) -> list[_FailingTest]:
    """Return the failures that do not recur when their test runs alone.

    Tests of one file share a fork server for each world, so each costs only a fork.
    """
    jobs = []
    for failure in failures:
        group = failure.group
        file = file_of(target_of_test(runner.settings, group.source, failure.name))
        source = _source_of(runner, group.source, [file])
        for run in failure.runs:
            calls = (failure.name,) * len(run.calls[failure.name])
            jobs.append((failure.name, Job(source, run.world, calls, group.request)))
    jobs.sort(key=lambda entry: (entry[1].source.arguments, entry[1].world.index))
    runs = runner.run_shaken([job for _, job in jobs], [1], lambda: None)
    alone = {(name, job.world): run for (name, job), (run,) in zip(jobs, runs, strict=True)}
    return [
        failure
        for failure in failures
        if not failure.recurs_in([alone[failure.name, run.world] for run in failure.runs])
    ]


class _PolluterSearch:
    """Finds the polluters of failing tests, by bisection over the other tests.

    One polluter often makes many tests fail, so those that are known are tried first.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._runs: dict[object, WorldRun] = {}
        self._known: list[list[str]] = []

    def explain(self, failure: _FailingTest) -> ReplayVerdict:
        """Return the verdict, with the targets that reproduce it and a sentence on why."""
        try:
            polluters = self._polluters(failure)
        except _TooManyExperiments:
            polluters = None
        if polluters is None:
            targets = selection(self._runner.settings, failure.group.source)
            note = "It did not do so on its own, and no one test was found to be the cause."
            return replace(failure.judged, targets=targets, pollution=note)
        if not polluters:
            return failure.judged
        if polluters not in self._known:
            self._known.append(polluters)
        note = self._describe(failure, polluters)
        return replace(failure.judged, targets=self._targets(failure, polluters), pollution=note)

    def _polluters(self, failure: _FailingTest) -> list[str] | None:
        """Return the tests that the failure needs: [] if it needs none, None if none are found."""
        experiments = 0

        def makes_it_fail(tests: Sequence[str]) -> bool:
            nonlocal experiments
            experiments += 1
            if experiments > _MOST_EXPERIMENTS:
                raise _TooManyExperiments
            return failure.recurs_in(self._run(failure, tests))

        others = [name for name in failure.runs[0].calls if name != failure.name]
        for suspects in ([], *self._known):
            if makes_it_fail(suspects):
                return suspects
        if not makes_it_fail(others):
            return None
        found = smallest(others, makes_it_fail)
        return found if makes_it_fail(found) else None

    def _targets(self, failure: _FailingTest, tests: Sequence[str]) -> tuple[str, ...]:
        """Return the targets of the failing test and of these, in their usual order."""
        settings, source = self._runner.settings, failure.group.source
        wanted = {failure.name, *tests}
        names = (name for name in failure.runs[0].calls if name in wanted)
        return tuple(dict.fromkeys(target_of_test(settings, source, name) for name in names))

    def _run(self, failure: _FailingTest, tests: Sequence[str]) -> list[WorldRun]:
        """Run the failing test with these others, in each world of the failure."""
        group = failure.group
        source = _source_of(self._runner, group.source, self._targets(failure, tests))
        jobs = {
            (source, run.world, str(group.request)): Job(source, run.world, None, group.request)
            for run in failure.runs
        }
        new = [key for key in jobs if key not in self._runs]
        self._runs.update(zip(new, self._runner.run([jobs[key] for key in new]), strict=True))
        return [self._runs[key] for key in jobs]

    def _describe(self, failure: _FailingTest, polluters: list[str]) -> str:
        """Return the sentence that names the polluters, and what each leaves behind."""
        group = failure.group
        source = _source_of(self._runner, group.source, self._targets(failure, polluters))
        job = Job(source, failure.runs[-1].world, None, replace(group.request, watches_state=True))
        (run,) = self._runner.run([job])
        clauses = []
        for name in polluters:
            left = next((call["leak"] for call in run.calls.get(name, ()) if call["leak"]), None)
            clauses.append(
                f"{name}, which leaves {left} changed"
                if left
                else f"{name}, through a file, a library's state or the import of {file_of(name)}"
            )
        return f"It is spoiled by {', and by '.join(clauses)}."
