"""Draws examples for one scenario, runs it on them, and shrinks them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

from mregtest._errors import UsageError
from mregtest.engine.pool import Workers
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.replay.groups import ScenarioGroup
from mregtest.replay.runs import Job, Runner
from mregtest.worker.protocol.examples import Example
from mregtest.worker.protocol.requests import (
    DrawRequest,
    ForkPoint,
    PlannedCall,
    ProbeLevel,
    ReplayRequest,
    Request,
    ScenarioInputs,
)
from mregtest.worker.protocol.results import CallResult, RunResult
from mregtest.worlds.axes.address import fix_addresses
from mregtest.worlds.world import World

# How many new examples a shrink may try, with forks and without. Without them, each example
# costs a whole interpreter or two.
_SHRINK_TRIES = {True: 300, False: 30}


def key_of(example: Example) -> tuple[str | None, int | None]:
    """Return what tells one example from another."""
    return example.get("value"), example.get("seed")


def distinct(examples: Sequence[Example]) -> list[Example]:
    """Return the examples without repeats, in their order."""
    return list({key_of(example): example for example in examples}.values())


class ExampleRunner:
    """Runs one scenario of a group on many examples.

    It keeps a fork server for each world until the `with` block ends, so that an example costs only
    a fork.
    """

    def __init__(self, runner: Runner, group: ScenarioGroup, name: str) -> None:
        self._runner = runner
        self._group = group
        self._name = name
        self._slots: dict[WorkerSpec, Workers] = {}
        self.forks = runner.settings.isolation == "fork"
        self.point: ForkPoint = "warm" if self.forks else "never"
        fix_addresses()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._slots:
            self._slots.popitem()[1].close()

    def leave(self, world: World) -> None:
        """Close the fork servers of a world that is no longer needed."""
        for spec in list(self._slots):
            if spec.world == world:
                self._slots.pop(spec).close()

    def _slot(self, spec: WorkerSpec) -> Workers:
        pool = self._runner.pool
        return self._slots.setdefault(spec, Workers(pool.workspace, pool.config))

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
        """Run one request. If it has no plan, call the scenario as often as the world asks."""
        spec = WorkerSpec(self._group.source, world, point or self.point, probes)
        full = replace(request, plan=request.plan or (PlannedCall(self._name),) * world.calls)
        return self._slot(spec).run(spec, full, load_seconds=load_seconds)

    def results(
        self, world: World, examples: Sequence[Example], probes: ProbeLevel = "none"
    ) -> list[CallResult]:
        """Return the last call's result for each example. Without forks they share a process."""
        found: list[CallResult] = []
        while len(found) < len(examples):
            batch = examples[len(found) :][: 1 if self.forks else None]
            calls = [example for example in batch for _ in range(world.calls)]
            inputs = replace(self.inputs, examples=tuple(calls))
            request = ReplayRequest(inputs=inputs, plan=(PlannedCall(self._name),) * len(calls))
            run_result = self.run(world, request, probes)
            done = run_result.results[world.calls - 1 :: world.calls]
            found += done
            if len(done) < len(batch):
                ending = f"it {run_result.ending}.", run_result.ending_trace
                found.append(self._runner.stand_in(self._name, "died", *ending))
        return found

    def draw(self, count: int, *, seeds: bool = False) -> list[Example]:
        """Return up to `count` examples. With `seeds`, each has a seed as well."""
        examples: list[Example] = []
        self._run_drawing(count, seeds, examples.append)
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
        """Return the simplest wanted example that Hypothesis can reach from `drawn[at]`.

        Hypothesis draws as it did before, and is told that it has found something at that position.
        """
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

        self._run_drawing(count, seeds, answer)
        return smallest

    def _run_drawing(self, count: int, seeds: bool, answer: Callable[[Any], object]) -> None:
        """Draw in a worker, which asks `answer` whether each example is wanted."""
        # A worker's folder is named after its label. This worker keeps its folder while the
        # examples run, so it needs a label of its own.
        source = replace(self._group.source, label=f"examples for {self._group.source.label}")
        spec = WorkerSpec(source, self._group.runs[0].world, self.point)
        request = DrawRequest(
            inputs=self.inputs, plan=(PlannedCall(self._name),), count=count, draws_seeds=seeds
        )
        run_result = self._slot(spec).run(spec, request, answer=answer)
        if problems := run_result.notes_of("cannot draw"):
            raise UsageError(problems[0])
        if run_result.finished is None:
            raise UsageError(f"drawing from `inputs` {run_result.ending}. Mend the strategy.")

    def replay_with(self, inputs: ScenarioInputs, worlds: Sequence[World]) -> ScenarioGroup:
        """Return the runs that `replay` would have made, had these been the ordinary inputs."""
        group, request = self._group, ReplayRequest(inputs=inputs)
        jobs = [Job(group.source, world, (self._name,), request) for world in worlds]
        scenarios = {self._name: group.scenarios[self._name]}
        runs = self._runner.run(jobs)
        for result in (result for run in runs for result in run.sequence):
            result["unmatched"] = []  # One small input need not lead to every ignored field.
        return ScenarioGroup(group.source, scenarios, runs, inputs)
