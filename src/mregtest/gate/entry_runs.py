"""Runs entries of the gate. Each runs alone in a process, so that no other can change its trace.

A mutant is put in place by the judge's observer, for which each entry is a suite of its own.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from mregtest._errors import UsageError
from mregtest.engine.pool import WorkerPool
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.gate.fields import TraceFields, salt_for
from mregtest.gate.holding import GateFailure, Observation, failures_of
from mregtest.gate.lock import GateEntry, GateLock
from mregtest.judge.located import LocatedMutant
from mregtest.judge.observer import Observer
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.project.settings import PYTEST_SUITE, Command
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.replay.runs import Job, Order, Runner
from mregtest.replay.schedule_counts import FIRST_SCHEDULES, schedules_for
from mregtest.replay.survey import survey
from mregtest.replay.targets import resolve
from mregtest.reports.progress import Silent
from mregtest.worker.protocol.requests import (
    ForkPoint,
    PlannedCall,
    ReplayRequest,
    ScenarioInputs,
)
from mregtest.worker.protocol.results import CallResult
from mregtest.worker.protocol.source import ScenarioSource, file_of
from mregtest.worlds.world import World

_T = TypeVar("_T")

# An entry may take this long on top of a multiple of its usual time.
_SPARE_SECONDS = 20
_TRACES_IN_MEMORY = 64


class _Scenario(NamedTuple):
    """What a worker needs in order to call the scenario of an entry."""

    source: ScenarioSource
    called: str
    inputs: ScenarioInputs


def tests_of(lock: GateLock, pool: WorkerPool) -> ScenarioSource:
    """Return the selection of tests from which the lock was chosen."""
    root = pool.config.settings.root
    arguments = (str(root / one) for one in lock.pytest_arguments if (root / file_of(one)).exists())
    return ScenarioSource(
        kind="test", label=PYTEST_SUITE, cwd=str(root), arguments=tuple(arguments)
    )


class EntryRuns:
    """Runs the entries of one lock on a pool, and none twice. Any thread may call it."""

    def __init__(
        self, pool: WorkerPool, lock: GateLock, axes: Sequence[str], more_tests: Iterable[str] = ()
    ) -> None:
        self.pool = pool
        self.lock = lock
        self.entries = dict(lock.entries)  # An entry may be given other tests to run after.
        self._runner = Runner(pool, probes="statements")
        self._observer = Observer(self._runner)
        self._known: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        lines = pool.workspace.trace_lines
        self._fields = lru_cache(_TRACES_IN_MEMORY)(lambda kind, one: TraceFields(lines(one), kind))
        tests = {name: entry for name, entry in lock.entries.items() if entry.kind == "test"}
        needed = dict.fromkeys(test for name in tests for test in (*tests[name].after, name))
        source = replace(tests_of(lock, pool), only_tests=(*needed | dict.fromkeys(more_tests),))
        self._scenarios = {
            name: _test(source, name, entry) if name in tests else self._declared(entry, axes)
            for name, entry in lock.entries.items()
        }

    def _declared(self, entry: GateEntry, axes: Sequence[str]) -> _Scenario | str:
        """Load a function or command scenario, and draw its inputs. Else return why it is lost."""
        settings = replace(self._runner.settings, runs=1, min_runs=1)
        settings = replace(settings, world=None, fresh_world_seed=None)
        targets, command = entry.target, None
        if "--" in entry.target:
            end = entry.target.index("--")
            targets, command = (), Command(argv=targets[end + 1 :], output=targets[1:end:2])
        try:
            sources = resolve(settings, settings.root, targets, command)
            (group,) = survey(Runner(self.pool, settings=settings), sources, axes, Silent())
        except UsageError as error:
            return f"it cannot be found: {error}"
        inputs = replace(group.inputs, default_seed=entry.seed)
        return _Scenario(group.source, next(iter(group.scenarios)), inputs)

    def _once(self, name: str, key: Hashable, work: Callable[[], _T]) -> _T:
        key = name, self.entries[name].after, key
        with self._locks[key]:
            if key not in self._known:
                self._known[key] = work()
            found: _T = self._known[key]
            return found

    def map(self, work: Callable[[Any], _T], items: Iterable[Any]) -> list[_T]:
        return self._runner.map(work, items)

    def trace(self, name: str, digest: str) -> TraceFields:
        found: TraceFields = self._fields(self.entries[name].kind, digest)
        return found

    def failures(
        self, name: str, entry: GateEntry, seen: Sequence[Observation], salt: str | None = None
    ) -> list[GateFailure]:
        salt = salt_for(name) if salt is None else salt
        return [*failures_of(entry, seen, lambda digest: self.trace(name, digest), salt)]

    def catches(self, name: str, entry: GateEntry, mutant: LocatedMutant, repeat: int = 0) -> bool:
        """Return True if the entry fails in its own worlds under the mutant."""
        worlds = self.lock.worlds_of(entry)
        if not any(guard.compares or not guard.world for guard in entry.guards):
            worlds = worlds[-1:]
        return bool(
            self.failures(name, entry, [self.mutated(name, one, mutant, repeat) for one in worlds])
        )

    def world(self, name: str, index: int = 0) -> World:
        return replace(self.lock.worlds_of(self.entries[name])[0], index=index)

    def run(self, name: str, world: World, *, is_whole: bool = True) -> WorldRun | None:
        """Return a run with no mutant, or None if the scenario is lost.

        Only a run that `is_whole` has the later calls of its world.
        """
        scenario, entry, settings = self._scenarios[name], self.entries[name], self._runner.settings
        if isinstance(scenario, str):
            return None
        calls = world.calls if is_whole and entry.kind != "command" else 1
        watches = entry.kind != "test" and world.index == 0 and world.varies("state")
        request = ReplayRequest(inputs=scenario.inputs, calls=calls, watches_state=watches)
        point: ForkPoint = "warm" if settings.isolation == "fork" else "never"
        point = "never" if entry.kind == "command" else point
        fixtures = entry.fixtures if point == "warm" else ()
        spec = WorkerSpec(scenario.source, world, point, "statements", fixtures=fixtures)
        tests, limits = (*entry.after, scenario.called), None
        # Where there is no fork, an entry also pays for its slow fixtures.
        if entry.guards and not entry.fixtures:
            allowance = PlannedCall("", settings.step_limit, _SPARE_SECONDS)
            call = allowance.plus_usual(entry.steps, entry.seconds)
            limits = {test: call._replace(name=test) for test in tests}
        order = Order(spec, Job(scenario.source, world, tests, request), limits, goes_on=False)
        return self._once(name, (world, calls), lambda: self._runner.run_on(order))

    def unmutated(self, name: str, world: World, *, is_whole: bool = True) -> Observation:
        return self._observation(name, world, self.run(name, world, is_whole=is_whole))

    def mutated(
        self,
        name: str,
        world: World,
        mutant: LocatedMutant,
        repeat: int = 0,
        *,
        is_control: bool = False,
    ) -> Observation:
        suite = self._once(name, Suite, lambda: self._suite(name))
        trial = Trial(suite, world, suite.tests, (mutant,), is_control, repeat)
        return self._observation(name, world, self._observer.observe(trial))

    def _suite(self, name: str) -> Suite:
        scenario, plain = self._scenarios[name], self.run(name, self.world(name))
        assert plain and not isinstance(scenario, str)
        group = ScenarioGroup(scenario.source, {}, [plain], scenario.inputs)
        suite = Suite(group, [plain.world], self.pool.workspace.trace_lines)
        suite.costly_fixtures = {fixture: [] for fixture in self.entries[name].fixtures}
        return suite

    def in_own_worlds(self, names: Iterable[str]) -> dict[str, list[Observation]]:
        """Run each entry in the worlds that its guards need."""
        worlds = {name: self.lock.worlds_of(self.entries[name]) for name in names}
        return self._in_worlds(worlds, is_whole=True)

    def in_all_worlds(self, names: Iterable[str]) -> None:
        """Make the runs that `seen_everywhere` gives, side by side."""
        worlds = {name: self._all_worlds(name) for name in names}
        self._in_worlds(worlds, is_whole=False)
        self.map(self.seen_everywhere, worlds)

    def seen_everywhere(self, name: str) -> list[Observation]:
        """Return an entry's first call in each world, and in its further schedules."""
        seen = [self.unmutated(name, world, is_whole=False) for world in self._all_worlds(name)]
        further = [] if any(one.problem for one in seen) else self.schedules(name)
        return [*seen, *(self.unmutated(name, world) for world in further)]

    def _all_worlds(self, name: str) -> list[World]:
        return [self.world(name, index) for index in range(max(self.entries[name].runs, 1))]

    def schedules(self, name: str) -> list[World]:
        """Return the further schedules of an entry that passes, if its threads share data."""
        plain = self.world(name)

        def last_calls(worlds: Iterable[World]) -> list[CallResult]:
            runs = (self.run(name, world) for world in worlds)
            return [call for run in runs if run for call in run.sequence[-1:]]

        if not plain.varies("schedule") or "thread_use" not in last_calls([plain])[0]:
            return []
        count = schedules_for(last_calls(map(plain.with_schedule, range(FIRST_SCHEDULES))))
        return [plain.with_schedule(number) for number in range(count)]

    def _in_worlds(
        self, worlds: dict[str, list[World]], *, is_whole: bool
    ) -> dict[str, list[Observation]]:
        # Each thread that runs in a world starts a fork server of its own there.
        batches = defaultdict(list)
        for name, own in worlds.items():
            for world in own:
                batches[world if self.entries[name].kind == "test" else name, world].append(name)
        self.map(
            lambda key: [self.run(name, key[1], is_whole=is_whole) for name in batches[key]],
            batches,
        )
        return {
            name: [self.unmutated(name, world, is_whole=is_whole) for world in own]
            for name, own in worlds.items()
        }

    def _observation(self, name: str, world: World, run: WorldRun | None) -> Observation:
        scenario = self._scenarios[name]
        if run is None or isinstance(scenario, str):
            return Observation(world, problem=str(scenario), is_gone=True)
        if any(call["outcome"] == "refused" for call in run.sequence):
            return Observation(world)  # Its diff would be allowed to write, so this shows nothing.
        if run.interrupted:
            return Observation(world, problem=run.sequence[-1]["detail"])
        calls = run.calls.get(scenario.called, [])
        if not calls:
            problems = run.loaded["problems"] if run.loaded else {}
            why = problems.get(file_of(name)) or next(iter(problems.values()), None)
            gone = "it is gone, or pytest no longer collects it."
            return Observation(
                world, problem=f"it could not be loaded: {why}" if why else gone, is_gone=not why
            )
        problems_found = (_problem(call, self.entries[name]) for call in calls)
        hashes = tuple(call["hash"] for call in calls)
        problem = next(filter(None, problems_found), None)
        return Observation(world, hashes, problem, calls[0]["outcome"] == "skipped")


def _test(source: ScenarioSource, name: str, entry: GateEntry) -> _Scenario:
    inputs = ScenarioInputs(
        default_seed=entry.seed,
        samples_large_values=entry.samples,
        digests_parameters=True,
        open_orders={name: frozenset(group.encode() for group in entry.open_orders)},
    )
    return _Scenario(replace(source, trace_format=entry.trace_format), name, inputs)


def _problem(call: CallResult, entry: GateEntry) -> str | None:
    if call["outcome"] == "skipped":
        return "it is skipped, or expected to fail."
    if call["outcome"] != "passed" and not (entry.may_fail and call["outcome"] == "failed"):
        return f"it fails: {call['detail']}"
    return call["leak"]
