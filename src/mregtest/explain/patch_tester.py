"""Replays patched code in all the worlds of a scenario, and runs the project's tests on it."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.explain.patches import Patch
from mregtest.explain.project_tests import ProjectTests
from mregtest.replay.across_inputs import judge_across_inputs
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup, ScenarioRuns
from mregtest.replay.runs import Job, Runner
from mregtest.replay.survey import observed
from mregtest.replay.verdicts import Stable


class PatchTester:
    """Decides whether a patch may be offered for a scenario."""

    def __init__(self, runner: Runner, axes: Sequence[str]) -> None:
        self._axes = axes
        self._runner = runner
        self.tests = ProjectTests(runner)
        # Tests often share a group and a patch, so the runs are kept by the group's id.
        self._patched: dict[tuple[int, Patch], ScenarioGroup] = {}

    def objection(self, scenario: ScenarioRuns, patch: Patch) -> str | None:
        """Return why a patch is rejected, as a phrase such as "makes it fail", or else None."""
        before = observed(self._runner, scenario.group)
        after = observed(self._runner, self._replayed(scenario.group, patch))
        for old, new in zip(before, after, strict=True):
            if old.name != scenario.name:
                if _outcomes(old) == {"passed"} != _outcomes(new):
                    return f"makes {old.name} fail"
            elif len({result["hash"] for result in new.results}) > 1:
                return "leaves it unstable"
            elif _outcomes(new) != {"passed"} and not _fails_as_before(old, new):
                return "makes it fail"
            elif not self._holds_across_inputs(new):
                return "does not hold for other inputs"
        return self.tests.result(patch).objection

    def _holds_across_inputs(self, patched: ScenarioRuns) -> bool:
        """Return True if the patched scenario is also stable with newly generated inputs."""
        inputs = replace(patched.group.inputs, examples=())
        anew = ReplayVerdict(
            replace(patched, group=replace(patched.group, inputs=inputs)), Stable()
        )
        return isinstance(judge_across_inputs(self._runner, [anew], self._axes)[0].verdict, Stable)

    def _replayed(self, group: ScenarioGroup, patch: Patch) -> ScenarioGroup:
        """Return the group as it runs with the patch, in the same worlds."""
        key = (id(group), patch)
        if key not in self._patched:
            names = None if group.whole else tuple(group.scenarios)
            source = replace(group.source, patched=patch.overlay)
            jobs = [Job(source, run.world, names, group.request) for run in group.runs]
            self._patched[key] = replace(group, source=source, runs=self._runner.run(jobs))
        return self._patched[key]


def _outcomes(scenario: ScenarioRuns) -> set[str]:
    return {result["outcome"] for result in scenario.results}


def _fails_as_before(old: ScenarioRuns, new: ScenarioRuns) -> bool:
    """Return True if all runs end alike. A command may exit with an error code on purpose."""
    return len({result["detail"] for result in [*old.results, *new.results]}) == 1
