"""Finds the tests without which another test does not fail, and what they leave behind.

Each experiment gives pytest the very targets that the report will print, so the printed command
is one that was seen to reproduce the failure.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mregtest.model.bisection import smallest
from mregtest.model.results import StepResult
from mregtest.model.runs import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.model.source import Source, file_of
from mregtest.model.verdicts import Changed, Errored, StateLeak, Unstable
from mregtest.replay.command_lines import is_chancy, selection, target_of_test
from mregtest.replay.records import RecordStore
from mregtest.replay.runs import Job, Runner

# Enough to find two polluters among thousands of tests. A test that fails by chance misleads the
# bisection, which could then take one experiment for every test.
_MOST_EXPERIMENTS = 60


@dataclass(frozen=True)
class _Failure:
    """How one test failed among all the others."""

    judged: ReplayVerdict
    runs: list[WorldRun]  # One run that fails, or two that differ.
    is_shown_by: Callable[
        [list[StepResult]], bool
    ]  # Given the test's result in each of those worlds.

    @property
    def name(self) -> str:
        return self.judged.scenario.name

    @property
    def group(self) -> ScenarioGroup:
        return self.judged.scenario.group

    def recurs_in(self, runs: Sequence[WorldRun]) -> bool:
        if not all(self.name in run.calls for run in runs):
            return False
        return self.is_shown_by([run.calls[self.name][-1] for run in runs])


class _TooManyExperiments(Exception):
    pass


def with_polluters(runner: Runner, judged: Sequence[ReplayVerdict]) -> list[ReplayVerdict]:
    """Return `judged`, with the polluters of each test that does not fail on its own."""
    failures = [failure for one in judged if (failure := _failure_of(runner, one))]
    search = _Search(runner)
    found = {it.name: search.explain(it) for it in _not_shown_alone(runner, failures)}
    return [found.get(one.scenario.name, one) for one in judged]


def _failure_of(runner: Runner, judged: ReplayVerdict) -> _Failure | None:
    scenario, verdict = judged.scenario, judged.verdict
    runs, results = scenario.group.runs, scenario.results
    if not scenario.group.whole or len(runs[0].calls) < 2:
        return None
    if isinstance(verdict, Errored) and results[0]["outcome"] == "failed":
        return _Failure(judged, runs[:1], lambda again: again[0]["outcome"] == "failed")
    if isinstance(verdict, Changed):
        record = RecordStore(runner.settings.replays_folder).read(scenario.name)
        recorded = record and record.hash
        return _Failure(judged, runs[:1], lambda again: again[0]["hash"] != recorded)
    if isinstance(verdict, Unstable) and is_chancy(verdict, runner.settings):
        return None
    if not isinstance(verdict, Unstable | StateLeak):
        return None
    at = scenario.worlds.index(verdict.world)
    pair = [runs[0], runs[at]]
    if not all(scenario.name in run.calls for run in pair):
        return None
    if results[0]["outcome"] != results[at]["outcome"]:
        return _Failure(judged, pair, lambda again: again[0]["outcome"] != again[1]["outcome"])
    return _Failure(judged, pair, lambda again: again[0]["hash"] != again[1]["hash"])


def _source_of(runner: Runner, source: Source, targets: Sequence[str]) -> Source:
    arguments = (str(runner.settings.root / file_of(it)) + it[len(file_of(it)) :] for it in targets)
    return replace(source, arguments=tuple(arguments))


def _not_shown_alone(runner: Runner, failures: list[_Failure]) -> list[_Failure]:
    """Tests of one file share a worker for each world, so each costs only a fork."""
    jobs = []
    for failure in failures:
        group = failure.group
        file = file_of(target_of_test(runner.settings, group.source, failure.name))
        source = _source_of(runner, group.source, [file])
        for run in failure.runs:
            calls = (failure.name,) * len(run.calls[failure.name])
            jobs.append((failure.name, Job(source, run.world, calls, group.request)))
    jobs.sort(key=lambda entry: (entry[1].source.arguments, entry[1].world.index))
    runs = runner.run_shaken([job for _, job in jobs], 1, lambda: None)
    alone = {(name, job.world): run for (name, job), (run,) in zip(jobs, runs, strict=True)}
    return [it for it in failures if not it.recurs_in([alone[it.name, r.world] for r in it.runs])]


class _Search:
    """Bisects over the other tests. One polluter often spoils many, so it is tried first."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._runs: dict[object, WorldRun] = {}
        self._known: list[list[str]] = []

    def explain(self, failure: _Failure) -> ReplayVerdict:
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

    def _polluters(self, failure: _Failure) -> list[str] | None:
        experiments = 0

        def spoil(tests: Sequence[str]) -> bool:
            nonlocal experiments
            experiments += 1
            if experiments > _MOST_EXPERIMENTS:
                raise _TooManyExperiments
            return failure.recurs_in(self._run(failure, tests))

        others = [name for name in failure.runs[0].calls if name != failure.name]
        for suspects in ([], *self._known):
            if spoil(suspects):
                return suspects
        if not spoil(others):
            return None
        found = smallest(others, spoil)
        return found if spoil(found) else None

    def _targets(self, failure: _Failure, tests: Sequence[str]) -> tuple[str, ...]:
        """The failing test and these, in their usual order."""
        settings, source = self._runner.settings, failure.group.source
        wanted = {failure.name, *tests}
        names = (name for name in failure.runs[0].calls if name in wanted)
        return tuple(dict.fromkeys(target_of_test(settings, source, name) for name in names))

    def _run(self, failure: _Failure, tests: Sequence[str]) -> list[WorldRun]:
        group = failure.group
        source = _source_of(self._runner, group.source, self._targets(failure, tests))
        jobs = {
            (source, run.world, str(group.request)): Job(source, run.world, None, group.request)
            for run in failure.runs
        }
        new = [key for key in jobs if key not in self._runs]
        self._runs.update(zip(new, self._runner.run([jobs[key] for key in new]), strict=True))
        return [self._runs[key] for key in jobs]

    def _describe(self, failure: _Failure, polluters: list[str]) -> str:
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
