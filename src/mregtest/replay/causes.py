"""Runs the experiments that the rules in `replay/cause_rules.py` ask for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mregtest.engine.worker_spec import WorkerSpec
from mregtest.replay.cause_rules import Diagnosis, diagnose, instability_of
from mregtest.replay.groups import ScenarioGroup, ScenarioRuns, WorldRun
from mregtest.replay.runs import Job, Runner
from mregtest.replay.schedule_counts import is_exact
from mregtest.worker.protocol.requests import ForkPoint, PlannedCall
from mregtest.worlds.axes.address import fix_addresses
from mregtest.worlds.world import World


def diagnose_group(
    runner: Runner, unstable: Sequence[ScenarioRuns], axes: Sequence[str]
) -> list[Diagnosis]:
    """Return the diagnosis of each unstable scenario of one group."""
    group, settings = unstable[0].group, runner.settings
    names = tuple(scenario.description["name"] for scenario in unstable)
    selected = _SharedRuns(runner, group, names)
    whole_suite = _SharedRuns(runner, group, None)
    in_turn = _SharedRuns(runner, group, names, in_turn=True)
    ran_side_by_side = group.source.kind == "test" and settings.jobs > 1

    diagnoses = []
    for name, scenario in zip(names, unstable, strict=True):
        seen = instability_of(
            scenario.worlds,
            [result["hash"] for result in scenario.results],
            {axis for result in scenario.results for axis in result["touched"]},
            axes,
            can_fork=settings.isolation == "fork" and group.source.kind != "command",
            is_exact=all(map(is_exact, scenario.results)),
            has_fixed_addresses=fix_addresses(),
        )
        diagnosis = diagnose(
            seen,
            _ScenarioExperiments(selected, name),
            whole_suite=_ScenarioExperiments(whole_suite, name) if group.whole else None,
            in_turn=_ScenarioExperiments(in_turn, name) if ran_side_by_side else None,
        )
        diagnoses.append(diagnosis)
    return diagnoses


class _SharedRuns:
    """The runs of some scenarios of a group. Each is made once, and serves all of them."""

    def __init__(
        self,
        runner: Runner,
        group: ScenarioGroup,
        names: tuple[str, ...] | None,  # None is every test.
        *,
        in_turn: bool = False,
    ) -> None:
        self.runner = runner
        self.group = group
        self._names = names
        self._run = runner.run_in_turn if in_turn else runner.run
        self._runs: dict[tuple[World, int], WorldRun] = {}
        if not in_turn and (names is None or set(names) == set(group.scenarios)):
            # The stability check has made these very runs already.
            self._runs = {(run.world, 0): run for run in reversed(group.runs)}

    def hashes(self, name: str, keys: Sequence[tuple[World, int]]) -> list[str]:
        """Return one scenario's hash in each run. A key is a world and the number of a repeat."""
        new = [key for key in dict.fromkeys(keys) if key not in self._runs]
        jobs = [Job(self.group.source, world, self._names, self.group.request) for world, _ in new]
        self._runs.update(zip(new, self._run(jobs), strict=True))
        return [self.runner.last_call(self._runs[key], name)["hash"] for key in keys]


@dataclass(frozen=True)
class _ScenarioExperiments:
    """The `Experiments` of one scenario, answered by real runs."""

    runs: _SharedRuns
    name: str

    def hashes(self, worlds: Sequence[World]) -> list[str]:
        return self.runs.hashes(self.name, [(world, 0) for world in worlds])

    def repeated_hashes(self, world: World, count: int) -> list[str]:
        return self.runs.hashes(self.name, [(world, repeat) for repeat in range(count)])

    def forked_hashes(self, world: World, point: ForkPoint, shakes: Sequence[int]) -> list[str]:
        group = self.runs.group
        spec = WorkerSpec(group.source, world, point)
        request = replace(group.request, plan=(PlannedCall(self.name),))
        workers = self.runs.runner.pool.workers
        forks = [workers.run(spec, replace(request, shake=shake)) for shake in shakes]
        workers.close()
        return [result["hash"] for fork in forks for result in fork.results]
