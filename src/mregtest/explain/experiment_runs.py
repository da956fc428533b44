"""Runs one unstable scenario under experiments."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from time import monotonic

from mregtest.explain.sites import Note
from mregtest.replay.groups import ReplayVerdict, WorldRun
from mregtest.replay.runs import Job, Runner
from mregtest.worker.protocol.copy_paths import CopyPaths
from mregtest.worker.protocol.experiments import Experiment, Method, Ordering
from mregtest.worker.protocol.requests import ExperimentRequest
from mregtest.worlds.world import World

_LEAST_SECONDS = 60
_SLOWDOWN = 50
_LIMITS_IN_BUDGET = 2  # So that a search goes on after one experiment has hung.


class OutOfTime(Exception):
    """The search for one cause has used up its budget."""


@dataclass(frozen=True)
class ExperimentResult:
    """The hashes and the notes of one run under an experiment."""

    hashes: list[str]  # Of each call. The last one counts.
    notes: list[Note]

    @property
    def hash(self) -> str:
        return self.hashes[-1]

    def noted(self, kind: str) -> list[Note]:
        """Return the notes of one kind."""
        return [note for note in self.notes if note["kind"] == kind]


class UnstableScenario:
    """A scenario whose runs differ, with its worlds and a way to run it under experiments."""

    def __init__(
        self, runner: Runner, judged: ReplayVerdict, causes: Sequence[str], axes: Sequence[str]
    ) -> None:
        scenario = judged.scenario
        self.runner = runner
        self.host_parts: Sequence[str] = getattr(judged.verdict, "host_parts", ())
        self.scenario = scenario
        self.name = scenario.description["name"]
        self.axes = axes
        # An experiment can hold only what the world controls, so no cause stays pinned or live.
        self.plain, *self._others = (
            replace(
                world,
                pinned=tuple(axis for axis in world.pinned if axis not in causes),
                live=tuple(axis for axis in world.live if axis not in causes),
            )
            for world in scenario.worlds
        )
        self._seconds = time_limit(scenario.group.runs)
        self.budget = _LIMITS_IN_BUDGET * self._seconds
        self.begin_search()

    def begin_search(self, ordering: Ordering | None = None) -> None:
        """Give the experiments that follow a new budget. They all run under `ordering`."""
        self._deadline = monotonic() + self.budget
        self._ordering = ordering

    @property
    def differing(self) -> list[World]:
        """The worlds in which the replay's hash differed from the plain world's."""
        first, *rest = (result["hash"] for result in self.scenario.results)
        return [world for world, digest in zip(self._others, rest, strict=True) if digest != first]

    def worlds_for(self, axis: str) -> list[World]:
        """Return worlds that are plain but for one axis. Those that differed come first."""
        worlds = dict.fromkeys([*self.differing, *self._others])
        return [self.varying_only(world, [axis]) for world in worlds]

    def varying_only(self, world: World, axes: Sequence[str]) -> World:
        """Return a world in which these axes are as in `world`, and all others are plain."""
        return world.borrowing({other: 0 for other in self.axes if other not in axes})

    @cached_property
    def _names(self) -> tuple[str, ...] | None:
        """What to run: the scenario alone, or None for all if it differs only after others."""
        group, alone = self.scenario.group, (self.name,)
        if not group.whole or len(group.scenarios) == 1 or not self.differing:
            return alone
        worlds = [self.plain, *self.differing[:2]]
        runs = self.runner.run([Job(group.source, world, alone, group.request) for world in worlds])
        return alone if len({self._hashes(run)[-1] for run in runs}) > 1 else None

    def _hashes(self, run: WorldRun) -> list[str]:
        results = run.calls.get(self.name) or [self.runner.last_call(run, self.name)]
        return [result["hash"] for result in results]

    def run(
        self,
        worlds: Sequence[World],
        method: Method,
        *,
        free: frozenset[str] = frozenset(),
        routed: frozenset[str] = frozenset(),
        calls: int = 1,
    ) -> list[ExperimentResult]:
        """Run the scenario in each world, with every site held except those that are `free`.

        Raise OutOfTime if the budget ends first.
        """
        group = self.scenario.group
        request = replace(group.request, calls=calls)
        finished = []
        # Each batch runs side by side, so that none can begin after the budget has ended.
        size = self.runner.settings.jobs
        for start in range(0, len(worlds), size):
            seconds = min(self._seconds * calls, ceil(self._seconds_left()))
            experiment = Experiment(method, free, routed, self._ordering, seconds)
            batch = worlds[start : start + size]
            jobs = [Job(group.source, world, self._names, request) for world in batch]
            finished += run_experiments(self.runner, [(job, experiment) for job in jobs])
        self._seconds_left()  # The hash of a run that was cut short must not be compared.
        return [ExperimentResult(self._hashes(run), notes) for run, notes in finished]

    def _seconds_left(self) -> float:
        """Return what is left of the budget, or raise OutOfTime."""
        if (left := self._deadline - monotonic()) <= 0:
            raise OutOfTime
        return left

    def run_one(
        self,
        world: World,
        method: Method,
        *,
        free: frozenset[str] = frozenset(),
        routed: frozenset[str] = frozenset(),
        calls: int = 1,
    ) -> ExperimentResult:
        return self.run([world], method, free=free, routed=routed, calls=calls)[0]


def time_limit(runs: Sequence[WorldRun]) -> int:
    """Return the seconds that an experiment may take, given runs without one."""
    slowest = max(
        run.load_seconds + sum(result["seconds"] for result in run.sequence) for run in runs
    )
    return _LEAST_SECONDS + round(_SLOWDOWN * slowest)


def run_experiments(
    runner: Runner, experiments: Sequence[tuple[Job, Experiment]]
) -> list[tuple[WorldRun, list[Note]]]:
    """Run each job under its experiment, and return the run with the notes that it wrote."""
    files = [Path(runner.pool.workspace.new_path("notes")) for _ in experiments]
    copy_in = runner.pool.workspace.copy.in_world
    jobs = []
    for (job, experiment), file in zip(experiments, files, strict=True):
        file.touch()
        inputs, calls = job.request.inputs, job.request.calls
        routed = frozenset(map(copy_in(job.world).paths.inside, experiment.routed))
        sent = experiment._replace(routed=routed, notes_file=str(file))
        request = ExperimentRequest(inputs=inputs, calls=calls, experiment=sent)
        jobs.append(replace(job, request=request))
    return [
        (run, _take_notes(file, copy_in(run.world).paths))
        for run, file in zip(runner.run(jobs), files, strict=True)
    ]


def _take_notes(file: Path, copy: CopyPaths) -> list[Note]:
    """Return the notes in a file, and delete the file."""
    lines = file.read_bytes().split(b"\n")[:-1]  # A killed run may leave half a line.
    file.unlink()
    return [json.loads(copy.outside_json(line)) for line in lines]
