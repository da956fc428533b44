"""Runs all the project's tests with a patch, whichever scenario the patch is for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mregtest.explain.experiments import run_experiments, time_limit
from mregtest.explain.patches import Patch
from mregtest.model.experiments import Experiment, LineReach
from mregtest.model.requests import ReplayRequest, ScenarioInputs
from mregtest.model.runs import WorldRun
from mregtest.model.source import Source
from mregtest.model.world import World
from mregtest.replay.runs import Job, Runner


@dataclass(frozen=True)
class SuiteResult:
    passed: int
    objection: str | None = None


class ProjectTests:
    """The tests that plain pytest collects in the project's root, run in the plain world.

    All of them run, which is no slower than finding out which reach the patch.
    """

    def __init__(self, runner: Runner) -> None:
        settings = runner.settings
        self._runner = runner
        self._source = Source(kind="test", label="pytest", cwd=str(settings.root))
        self._world = World(settings.world_seed, 0, live=tuple(sorted(settings.live)))
        self._inputs = ScenarioInputs(default_seed=settings.default_seed)
        self._runs: dict[Patch, WorldRun] = {}
        self._results: dict[Patch, SuiteResult] = {}

    def result(self, patch: Patch) -> SuiteResult:
        if patch not in self._results:
            passed = [*self._outcomes(patch).values()].count("passed")
            self._results[patch] = SuiteResult(passed, next(self._objections(patch), None))
        return self._results[patch]

    def _objections(self, patch: Patch) -> Iterator[str]:
        for where in _not_collected(self._run(patch)):
            if where in _not_collected(self._run(Patch())):
                yield f"cannot be tested until pytest can collect {where}"
            else:
                yield f"keeps pytest from collecting {where}"
        for name, outcome in self._outcomes(patch).items():
            if outcome == "passed":
                continue
            before = self._outcomes(Patch()).get(name)
            if before in (None, "passed") or (before == "skipped" and outcome != "skipped"):
                yield f"makes {name} fail"
            elif outcome != "skipped" and self._reaches(name, patch):
                yield f"is reached by {name}, which fails with it and without it"

    def _run(self, patch: Patch) -> WorldRun:
        if patch not in self._runs:
            request = ReplayRequest(inputs=replace(self._inputs, patched_sources=patch.overlay))
            (self._runs[patch],) = self._runner.run([Job(self._source, self._world, None, request)])
        return self._runs[patch]

    def _outcomes(self, patch: Patch) -> dict[str, str]:
        return {result["name"]: result["outcome"] for result in self._run(patch).sequence}

    def _reaches(self, name: str, patch: Patch) -> bool:
        job = Job(self._source, self._world, (name,), ReplayRequest(inputs=self._inputs))
        experiment = Experiment(LineReach(patch.lines), seconds=time_limit([self._run(patch)]))
        ((_, notes),) = run_experiments(self._runner, [(job, experiment)])
        return bool(notes)


def _not_collected(run: WorldRun) -> list[str]:
    return [*run.loaded["problems"]] if run.loaded else ["the project's tests"]
