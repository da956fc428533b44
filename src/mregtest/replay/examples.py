"""Trying one scenario on many drawn values, each in a fork of a process that has loaded it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

from mregtest.engine.pool import WorkerSlot
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.model.errors import UsageError
from mregtest.model.examples import Example
from mregtest.model.requests import (
    DrawRequest,
    ForkPoint,
    ProbeLevel,
    ReplayRequest,
    Request,
    ScenarioInputs,
    Step,
)
from mregtest.model.results import RunResult, StepResult
from mregtest.model.runs import ScenarioGroup
from mregtest.model.world import World
from mregtest.replay.runs import Job, Runner
from mregtest.runtime.axes.address import fix_addresses

# How many new hands a shrink may try. Without forks, each costs a whole interpreter or two.
_SHRINK_TRIES = {True: 300, False: 30}


def key_of(example: Example) -> tuple[str | None, int | None]:
    return example.get("value"), example.get("seed")


def distinct(examples: Sequence[Example]) -> list[Example]:
    return list({key_of(example): example for example in examples}.values())


class ExampleRunner:
    """The processes that wait to run one scenario of a group."""

    def __init__(self, runner: Runner, group: ScenarioGroup, name: str) -> None:
        self._runner = runner
        self._group = group
        self._name = name
        self._slots: dict[WorkerSpec, WorkerSlot] = {}
        # A waiting parent has imported the code as it is on disk, without any patch.
        self.forks = runner.settings.isolation == "fork" and not group.inputs.patched_sources
        self.point: ForkPoint = "warm" if self.forks else "never"
        fix_addresses()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._slots:
            self._slots.popitem()[1].close()

    def leave(self, world: World) -> None:
        for spec in [it for it in list(self._slots) if it.world == world]:
            self._slots.pop(spec).close()

    def _slot(self, spec: WorkerSpec) -> WorkerSlot:
        pool = self._runner.pool
        return self._slots.setdefault(spec, WorkerSlot(pool.workspace, pool.config))

    @property
    def inputs(self) -> ScenarioInputs:
        """The scenario's ordinary inputs."""
        return self._group.inputs

    def run(
        self,
        world: World,
        request: Request,
        probes: ProbeLevel = "none",
        *,
        point: ForkPoint | None = None,
        load_seconds: float | None = None,
    ) -> RunResult:
        """Unless the request has steps, the scenario is called as often as the world asks."""
        spec = WorkerSpec(self._group.source, world, point or self.point, probes)
        full = replace(request, steps=request.steps or (Step(self._name),) * world.calls)
        return self._slot(spec).run(spec, full, load_seconds=load_seconds)

    def results(
        self, world: World, examples: Sequence[Example], probes: ProbeLevel = "none"
    ) -> list[StepResult]:
        """The call that counts for each hand. Without forks, the hands share a process."""
        found: list[StepResult] = []
        while len(found) < len(examples):
            batch = examples[len(found) :][: 1 if self.forks else None]
            calls = [example for example in batch for _ in range(world.calls)]
            inputs = replace(self.inputs, examples=tuple(calls))
            request = ReplayRequest(inputs=inputs, steps=(Step(self._name),) * len(calls))
            execution = self.run(world, request, probes)
            done = execution.results[world.calls - 1 :: world.calls]
            found += done
            if len(done) < len(batch):
                ending = f"it {execution.ending}.", execution.ending_trace
                found.append(self._runner.stand_in(self._name, "died", *ending))
        return found

    def draw(self, count: int, *, seeds: bool = False) -> list[Example]:
        examples: list[Example] = []
        self._deal(count, seeds, examples.append)
        return examples

    def shrink(
        self,
        drawn: Sequence[Example],
        at: int,
        wanted: Callable[[Example], bool],
        count: int,
        *,
        seeds: bool = False,
    ) -> Example:
        """The dealer draws as before, and is told that it has found something at `drawn[at]`."""
        smallest, asked = drawn[at], 0
        known = {key_of(example): False for example in drawn[:at]} | {key_of(smallest): True}
        most = len(known) + _SHRINK_TRIES[self.forks]

        def answer(example: Example) -> bool:
            nonlocal smallest, asked
            asked += 1
            key = key_of(example)
            if key not in known:
                known[key] = asked > at and len(known) < most and wanted(example)
            if known[key]:
                smallest = example  # Hypothesis ends by trying its best once more.
            return known[key]

        self._deal(count, seeds, answer)
        return smallest

    def _deal(self, count: int, seeds: bool, answer: Callable[[Any], object]) -> None:
        # Under a label of its own, since it holds its folder while the worlds run.
        source = replace(self._group.source, label=f"dealer of {self._group.source.label}")
        spec = WorkerSpec(source, self._group.runs[0].world, self.point)
        request = DrawRequest(
            inputs=self.inputs, steps=(Step(self._name),), count=count, draws_seeds=seeds
        )
        execution = self._slot(spec).run(spec, request, answer=answer)
        if problems := execution.notes_of("cannot draw"):
            raise UsageError(problems[0])
        if execution.finished is None:
            raise UsageError(f"drawing from `inputs` {execution.ending}. Mend the strategy.")

    def replay_with(self, inputs: ScenarioInputs, worlds: Sequence[World]) -> ScenarioGroup:
        """The scenario as a whole replay would have run it, had this been its ordinary input."""
        group, request = self._group, ReplayRequest(inputs=inputs)
        jobs = [Job(group.source, world, (self._name,), request) for world in worlds]
        scenarios = {self._name: group.scenarios[self._name]}
        runs = self._runner.run(jobs)
        for result in (it for run in runs for it in run.sequence):
            result["unmatched"] = []  # One small input need not lead to every ignored field.
        return ScenarioGroup(group.source, scenarios, runs, inputs)
