"""Runs all the project's tests with a patch, whichever scenario the patch is for."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from mregtest.explain.experiment_runs import run_experiments, time_limit
from mregtest.explain.patches import Patch
from mregtest.replay.groups import WorldRun
from mregtest.replay.runs import Job, Runner
from mregtest.worker.protocol.experiments import Experiment, LineReach
from mregtest.worker.protocol.requests import ReplayRequest, ScenarioInputs
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worlds.world import World


@dataclass(frozen=True)
class SuiteResult:
    """How many tests passed with a patch, and why they reject it, if they do."""

    passed: int
    objection: str | None = None


@dataclass(frozen=True)
class SuiteOutcomes:
    """The outcome of each test in one run, and the files that pytest could not collect."""

    by_test: dict[str, str]
    not_collected: list[str]


class ProjectTests:
    """The tests that plain pytest collects in the project's root, run in the plain world.

    All of them run, which is no slower than finding out which reach the patch.
    """

    def __init__(self, runner: Runner) -> None:
        settings = runner.settings
        self._runner = runner
        self._source = ScenarioSource(kind="test", label="pytest", cwd=str(settings.root))
        self._world = World(settings.world_seed, 0, live=tuple(sorted(settings.live)))
        self._inputs = ScenarioInputs(default_seed=settings.default_seed)
        self._runs: dict[Patch, WorldRun] = {}
        self._results: dict[Patch, SuiteResult] = {}

    def result(self, patch: Patch) -> SuiteResult:
        """Return the result of the tests with this patch. They run once for each patch."""
        if patch not in self._results:
            passed = list(self._outcomes(patch).by_test.values()).count("passed")
            self._results[patch] = SuiteResult(passed, self._objection(patch))
        return self._results[patch]

    def _objection(self, patch: Patch) -> str | None:
        return suite_objection(
            self._outcomes(patch),
            unpatched=lambda: self._outcomes(Patch()),
            reaches_patch=lambda name: self._reaches(name, patch),
        )

    def _run(self, patch: Patch) -> WorldRun:
        if patch not in self._runs:
            source = replace(self._source, patched=patch.overlay)
            job = Job(source, self._world, None, ReplayRequest(inputs=self._inputs))
            (self._runs[patch],) = self._runner.run([job])
        return self._runs[patch]

    def _outcomes(self, patch: Patch) -> SuiteOutcomes:
        run = self._run(patch)
        by_test = {result["name"]: result["outcome"] for result in run.sequence}
        not_collected = list(run.loaded["problems"]) if run.loaded else ["the project's tests"]
        return SuiteOutcomes(by_test, not_collected)

    def _reaches(self, name: str, patch: Patch) -> bool:
        """Return True if the test, run without the patch, reaches a line that it edits."""
        job = Job(self._source, self._world, (name,), ReplayRequest(inputs=self._inputs))
        experiment = Experiment(LineReach(patch.lines), seconds=time_limit([self._run(patch)]))
        ((_, notes),) = run_experiments(self._runner, [(job, experiment)])
        return bool(notes)


def suite_objection(
    patched: SuiteOutcomes,
    *,
    unpatched: Callable[[], SuiteOutcomes],
    reaches_patch: Callable[[str], bool],
) -> str | None:
    """Return why the project's tests reject a patch, or None if they do not.

    Each callback costs a run, so it is called only if something went wrong with the patch.
    """
    if patched.not_collected:
        where = patched.not_collected[0]
        if where in unpatched().not_collected:
            return f"cannot be tested until pytest can collect {where}"
        return f"keeps pytest from collecting {where}"
    for name, outcome in patched.by_test.items():
        if outcome == "passed":
            continue
        before = unpatched().by_test.get(name)
        if before in (None, "passed") or (before == "skipped" and outcome != "skipped"):
            return f"makes {name} fail"
        if outcome != "skipped" and reaches_patch(name):
            return f"is reached by {name}, which fails with it and without it"
    return None
