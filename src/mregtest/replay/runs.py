"""Runs scenarios on a pool of workers, and gathers what each call did."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from time import monotonic
from typing import Self, TypeVar

from mregtest._errors import UsageError
from mregtest.engine.pool import WorkerPool
from mregtest.engine.worker_process import Listener
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.project.settings import Settings
from mregtest.replay.groups import WorldRun
from mregtest.trace.lines import REFUSED_WRITE, event_line
from mregtest.worker.protocol.requests import (
    DescribeRequest,
    ForkPoint,
    PlannedCall,
    ProbeLevel,
    Request,
)
from mregtest.worker.protocol.results import CallResult, RunResult
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worlds.world import World

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Unswappable(Exception):
    """The mutants of a job can be loaded only by a fresh import."""


@dataclass(frozen=True)
class Job:
    """Some scenarios of one source, to be run in one world."""

    source: ScenarioSource
    world: World
    names: tuple[str, ...] | None  # None is every test.
    request: Request


@dataclass(frozen=True)
class Order:
    """A job, with the worker that is to run it and its limits."""

    spec: WorkerSpec
    job: Job
    limits: Mapping[str, PlannedCall] | None = None  # By the scenario's name.
    load_seconds: float | None = None
    goes_on: bool = True  # If a scenario ends its process, the rest run in a new one.


def _priority(job: Job) -> tuple[bool, int]:
    """Return a key that is highest for the job that should start first.

    A suite's plain world comes first. Then come the worlds that run a suite several times over,
    which would otherwise finish long after the rest.
    """
    return (job.world.index == 0, job.world.calls) if job.names is None else (False, 1)


class Runner:
    """Runs jobs on a pool of workers, and gives a result even for a call that ends its process."""

    def __init__(
        self,
        pool: WorkerPool,
        *,
        probes: ProbeLevel = "none",
        later_calls: bool = True,
        settings: Settings | None = None,
    ) -> None:
        self.listener: Listener | None = None
        self.pool = pool
        self.settings = settings or pool.config.settings
        self.seconds: dict[str, float] = defaultdict(float)  # Of each scenario, over all runs.
        self._forks: Callable[[Job], WorkerSpec] | None = None
        self._probes: ProbeLevel = probes
        self._later_calls = later_calls
        # Hashes and probes repeat from world to world, so each is kept once.
        self._interned: dict[object, object] = {}

    def forking(self, spec_for: Callable[[Job], WorkerSpec]) -> Self:
        """Return a runner that takes a job which names its scenarios to this fork server."""
        runner = copy(self)
        runner._forks = spec_for
        return runner

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """Call `work` for each item, as many at a time as there can be runs."""
        return self.pool.map(work, items)

    def describe(self, sources: Sequence[ScenarioSource], world: World) -> list[RunResult]:
        """Load each source and list its scenarios, without calling any."""

        def load(source: ScenarioSource) -> RunResult:
            run_result = self.pool.workers.run(WorkerSpec(source, world), DescribeRequest())
            if run_result.loaded and run_result.loaded["usage"]:
                raise UsageError(run_result.loaded["usage"])
            return run_result

        return self.pool.map(load, sources)

    def run(
        self,
        jobs: Sequence[Job],
        on_done: Callable[[], None] = lambda: None,
        *,
        forked: bool = False,
    ) -> list[WorldRun]:
        """Run the jobs side by side, and return their runs in the same order.

        With `forked`, they come from fork servers where there can be such.
        """
        point: ForkPoint = "warm" if forked and self.settings.isolation == "fork" else "never"

        def work(job: Job) -> WorldRun:
            found = self._run(job, point="never" if job.source.kind == "command" else point)
            on_done()
            return found

        order = sorted(range(len(jobs)), key=lambda index: _priority(jobs[index]), reverse=True)
        done = dict(zip(order, self.map(work, [jobs[index] for index in order]), strict=True))
        return [done[index] for index in range(len(jobs))]

    def run_in_turn(self, jobs: Sequence[Job]) -> list[WorldRun]:
        """Run the jobs one at a time.

        Tests that run side by side get different temporary folders, even in the same world.
        """
        return [self.run([job])[0] for job in jobs]

    def run_shaken(
        self, jobs: Sequence[Job], shakes: Sequence[int], on_done: Callable[[], None]
    ) -> list[list[WorldRun]]:
        """Run each job once for each shake. Every one but 0 gives another heap and schedule."""
        point: ForkPoint = "warm" if self.settings.isolation == "fork" else "never"

        def work(job: Job) -> list[WorldRun]:
            repeats = [
                replace(job, request=replace(job.request, shake=shake, calls=1)) for shake in shakes
            ]
            runs = [self._run(repeat, point=point) for repeat in repeats]
            on_done()
            return runs

        return self.map(work, jobs)

    def _run(self, job: Job, *, point: ForkPoint = "never") -> WorldRun:
        if self._forks is not None and job.names is not None:
            return self.run_on(Order(self._forks(job), job))
        return self.run_on(Order(WorkerSpec(job.source, job.world, point, self._probes), job))

    def run_on(self, order: Order) -> WorldRun:
        """Carry out one order in this thread."""
        job, limits = order.job, order.limits
        repeats = self._later_calls and job.source.kind != "command"
        calls = job.request.calls or (job.world.calls if repeats else 1)
        request = replace(job.request, calls=calls)
        planned = None if job.names is None else list(job.names) * calls
        sequence: list[CallResult] = []
        loaded, interrupted, started = None, False, monotonic()
        while True:
            if planned is not None:
                plan = (limits[name] if limits else PlannedCall(name) for name in planned)
                request = replace(request, plan=tuple(plan))
            run_result = self.pool.workers.run(
                order.spec, request, load_seconds=order.load_seconds, listener=self.listener
            )
            if run_result.unswappable:
                raise Unswappable
            loaded = loaded or run_result.loaded
            if planned is None:
                planned = [one["name"] for one in loaded["scenarios"]] * calls if loaded else []
            results = [self._compact(result) for result in run_result.results]
            at, is_whole = run_result.position, run_result.finished and not run_result.limit
            lost = [] if is_whole else planned[at : at + 1] if at >= 0 else planned
            results += [self._cut_short(name, run_result) for name in lost]
            sequence += self._with_refusals(results, planned, run_result.refused)
            if is_whole:
                break
            # One test that ends the process must not cost the tests after it.
            self.pool.workspace.raise_if_disk_is_full()
            interrupted = True
            planned = [name for name in planned[at + 1 :] if name not in lost]
            if at < 0 or not planned or not order.goes_on:
                break
        loading = monotonic() - started - sum(result["seconds"] for result in sequence)
        return WorldRun(
            job.world,
            sequence,
            loaded,
            run_result.finished,
            run_result.log,
            run_result.notes,
            loading,
            interrupted,
        )

    def _with_refusals(
        self, results: list[CallResult], planned: Sequence[str], refused: Mapping[int, str]
    ) -> list[CallResult]:
        """Replace the result of each call in which a mutant was refused a write."""
        paths = {name: path for at, path in refused.items() for name in planned[max(at, 0) :][:1]}
        if -1 in refused:
            paths = dict.fromkeys(planned, refused[-1])
        return [
            self.stand_in(name, "refused", "", event_line(REFUSED_WRITE, paths[name]))
            if (name := result["name"]) in paths
            else result
            for result in results
        ]

    def _compact(self, result: CallResult) -> CallResult:
        """Make the result share its strings and probes with equal ones that came before."""
        self.seconds[result["name"]] += result["seconds"]
        for key in ("name", "hash", "outcome", "hits"):
            result[key] = self._interned.setdefault(result[key], result[key])  # type: ignore[typeddict-item]
        return result

    def _cut_short(self, name: str, run_result: RunResult) -> CallResult:
        """Return the result of a call during which its process ended."""
        advice = " Raise `timeout` if it needs longer." if run_result.limit == "time" else ""
        detail = f"it {run_result.ending}.{advice}"
        result = self.stand_in(name, "died", detail, run_result.ending_trace)
        return {**result, "limit": run_result.limit or "", "at_load": run_result.position < 0}

    def stand_in(self, name: str, outcome: str, detail: str, trace: bytes) -> CallResult:
        """Return a result for a call that could not report its own."""
        return {
            "name": name,
            "hash": self.pool.workspace.store_trace(trace),
            "outcome": outcome,
            "detail": detail,
            "seed": 0,
            "steps": 0,
            "seconds": 0.0,
            "hits": (),
            "touched": [],
            "shared": False,
            "python": True,
            "unmatched": [],
            "leak": None,
        }

    def last_call(self, run: WorldRun, name: str) -> CallResult:
        """Return the call that is compared, or a stand-in if the scenario did not load."""
        if calls := run.calls.get(name):
            return calls[-1]
        problems = run.loaded["problems"].values() if run.loaded else ()
        detail = next(iter(problems), "it was not collected in this world")
        trace = event_line("exception", detail)
        return self.stand_in(name, "absent", detail, trace)
