"""Runs entries of the gate. `gate check` and the proof of `gate update` both go through here.

Each entry runs alone, in a process of its own, so that no other entry can change its trace.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mregtest.engine.pool import WorkerPool, Workers
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.model.errors import UsageError
from mregtest.model.gate.checking import Observation
from mregtest.model.gate.lock import GateEntry, GateLock
from mregtest.model.progress import Silent
from mregtest.model.requests import (
    Change,
    ForkPoint,
    ReplayRequest,
    Request,
    ScenarioInputs,
    Step,
    TrialRequest,
)
from mregtest.model.results import RunResult
from mregtest.model.settings import Command
from mregtest.model.source import PYTEST_SUITE, Source, file_of
from mregtest.model.world import World
from mregtest.replay.runs import Runner
from mregtest.replay.survey import survey
from mregtest.replay.targets import resolve

# An entry may take this many times its usual steps and seconds, and some more.
_STEP_FACTOR = 20
_TIME_FACTOR = 10
_SPARE_SECONDS = 20
_STEPS_TO_LOAD = 100_000_000


@dataclass(frozen=True)
class EntryRun:
    """One entry in one world, with or without a mutant."""

    name: str
    world: World
    change: Change | None = None
    shake: int = 0


@dataclass(frozen=True)
class _Scenario:
    """What a worker needs in order to call the scenario of an entry."""

    source: Source
    step: str
    inputs: ScenarioInputs


class GateRunner:
    """Runs the entries of one lock on a pool."""

    def __init__(self, pool: WorkerPool, lock: GateLock, axes: Sequence[str]) -> None:
        self._pool = pool
        self._settings = pool.config.settings
        self._lock = lock
        self._scenarios: dict[str, _Scenario | Observation] = {}
        tests = {name: entry for name, entry in lock.entries.items() if entry.kind == "test"}
        root = self._settings.root
        source = Source(
            kind="test",
            label=PYTEST_SUITE,
            cwd=str(root),
            arguments=tuple(
                str(root / argument)
                for argument in lock.pytest_arguments
                if (root / file_of(argument)).exists()
            ),
            only_tests=tuple(
                test for name, entry in tests.items() for test in (*entry.after, name)
            ),
        )
        for name, entry in lock.entries.items():
            if entry.kind == "test":
                orders = {name: frozenset(group.encode() for group in entry.open_orders)}
                inputs = ScenarioInputs(default_seed=entry.seed, open_orders=orders)
                in_format = replace(source, trace_format=entry.trace_format)
                self._scenarios[name] = _Scenario(in_format, name, inputs)
            else:
                self._scenarios[name] = self._declared(entry, axes)

    def _declared(self, entry: GateEntry, axes: Sequence[str]) -> _Scenario | Observation:
        """Load a function or command scenario, and draw its inputs as `replay` does."""
        settings = replace(self._settings, runs=1, min_runs=1, world=None, fresh_world_seed=None)
        targets, command = entry.target, None
        if "--" in entry.target:
            end = entry.target.index("--")
            targets, command = (), Command(argv=targets[end + 1 :], output=targets[1:end:2])
        try:
            sources = resolve(settings, settings.root, targets, command)
            (group,) = survey(Runner(self._pool, settings=settings), sources, axes, Silent())
        except UsageError as error:
            return Observation(None, f"it cannot be found: {error}", is_gone=True)
        inputs = replace(group.inputs, default_seed=entry.seed)
        return _Scenario(group.source, next(iter(group.scenarios)), inputs)

    def check(self, names: Sequence[str], *, shake: int = 0) -> dict[str, dict[World, Observation]]:
        """Run each of these entries in each of its worlds, with no mutant."""
        runs = [
            EntryRun(name, world, shake=shake)
            for name in names
            for world in self._lock.worlds_of(self._lock.entries[name])
        ]
        seen: dict[str, dict[World, Observation]] = defaultdict(dict)
        for run, observation in zip(runs, self.observe(runs), strict=True):
            seen[run.name][run.world] = observation
        return seen

    def observe(self, runs: Sequence[EntryRun]) -> list[Observation]:
        """Carry out the runs. Those that one fork server can serve stay together."""
        batches: dict[tuple[World, object], list[int]] = defaultdict(list)
        for position, run in enumerate(runs):
            source = getattr(self._scenarios[run.name], "source", None)
            # A mutant needs an import of its own, which is worth spreading over the slots.
            batches[run.world, (source, position if run.change else None)].append(position)
        found: dict[int, Observation] = {}

        def run_batch(workers: Workers, positions: list[int]) -> None:
            for position in positions:
                found[position] = self._observe(workers, runs[position])

        in_order = sorted(batches, key=lambda key: str(key[0]))
        self._pool.map(run_batch, [batches[key] for key in in_order])
        return [found[position] for position in range(len(runs))]

    def _observe(self, workers: Workers, run: EntryRun) -> Observation:
        scenario, entry = self._scenarios[run.name], self._lock.entries[run.name]
        if isinstance(scenario, Observation):
            return scenario
        settings = self._settings
        limits = (
            settings.step_limit + _STEP_FACTOR * entry.steps,
            _SPARE_SECONDS + _TIME_FACTOR * entry.seconds,
        )
        calls = 1 if entry.varies or entry.kind == "command" else run.world.calls
        earlier = [Step(test, *limits) for test in entry.after]
        steps = (*earlier, Step(scenario.step, *limits)) * calls
        watches = entry.kind != "test" and run.world.index == 0 and run.world.varies("state")
        request: Request = ReplayRequest(
            inputs=scenario.inputs, steps=steps, shake=run.shake, watches_state=watches
        )
        point: ForkPoint = "warm"
        if run.change is not None:
            point = "cold"
            request = TrialRequest(
                inputs=scenario.inputs,
                steps=steps,
                changes=(run.change,),
                watches_state=watches,
                memory_limit=settings.memory_limit,
                load_steps=_STEPS_TO_LOAD,
            )
        point = point if settings.isolation == "fork" else "never"
        result = workers.run(WorkerSpec(scenario.source, run.world, point, "functions"), request)
        result.results = [one for one in result.results if one["name"] == scenario.step]
        return _observation(result, run.name, entry)


def _observation(run: RunResult, name: str, entry: GateEntry) -> Observation:
    """Return what a run shows about its entry."""
    if run.refused:
        # With its diff applied, the mutant would be allowed to write, so this shows nothing.
        return Observation(None)
    if run.limit or run.died:
        return Observation(None, f"it {run.ending}.")
    if not run.results:
        problems = run.loaded["problems"] if run.loaded else {}
        why = problems.get(file_of(name)) or next(iter(problems.values()), None)
        if why is not None:
            return Observation(None, f"it could not be loaded: {why}")
        return Observation(None, "it is gone, or pytest no longer collects it.", is_gone=True)
    digest = run.results[-1]["hash"]
    for result in run.results:
        if result["outcome"] == "skipped":
            return Observation(digest, "it is skipped, or expected to fail.", is_gone=True)
        if result["outcome"] != "passed":
            exits_badly = entry.kind == "command" and result["outcome"] == "failed"
            return Observation(digest, f"it fails: {result['detail']}", exits_badly=exits_badly)
        if result["leak"]:
            return Observation(digest, result["leak"])
    return Observation(digest)
