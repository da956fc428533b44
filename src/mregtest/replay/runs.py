"""Running unmutated scenarios, each time in a fresh process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import monotonic

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.model.errors import UsageError
from mregtest.model.requests import (
    DescribeRequest,
    ForkPoint,
    ProbeLevel,
    ReplayRequest,
    Request,
    Step,
)
from mregtest.model.results import RunResult, StepResult
from mregtest.model.runs import WorldRun
from mregtest.model.source import Source
from mregtest.model.trace import event_line
from mregtest.model.world import World


@dataclass(frozen=True)
class Job:
    source: Source
    world: World
    names: tuple[str, ...] | None  # None is every test.
    request: Request


def _urgency(job: Job) -> tuple[bool, int]:
    """After the plain world, suites that run several times over: they would hold up the end."""
    return (job.world.index == 0, job.world.calls) if job.names is None else (False, 1)


class Runner:
    def __init__(
        self, pool: WorkerPool, *, probes: ProbeLevel = "none", later_calls: bool = True
    ) -> None:
        self.pool = pool
        self.settings = pool.config.settings
        self._probes: ProbeLevel = probes
        self._later_calls = later_calls
        # Hashes and probes repeat from world to world, so each is kept once.
        self._interned: dict[object, object] = {}

    def describe(self, sources: Sequence[Source], world: World) -> list[RunResult]:
        def load(slot: WorkerSlot, source: Source) -> RunResult:
            execution = slot.run(WorkerSpec(source, world), DescribeRequest())
            if execution.loaded and execution.loaded["usage"]:
                raise UsageError(execution.loaded["usage"])
            return execution

        return self.pool.map(load, sources)

    def run(
        self, jobs: Sequence[Job], on_done: Callable[[], None] = lambda: None
    ) -> list[WorldRun]:
        """Run the jobs side by side, and return their runs in the same order."""

        def work(slot: WorkerSlot, job: Job) -> WorldRun:
            found = self._run(slot, job)
            on_done()
            return found

        order = sorted(range(len(jobs)), key=lambda at: _urgency(jobs[at]), reverse=True)
        done = dict(zip(order, self.pool.map(work, [jobs[at] for at in order]), strict=True))
        return [done[at] for at in range(len(jobs))]

    def run_in_turn(self, jobs: Sequence[Job]) -> list[WorldRun]:
        """Tests that run side by side get different temporary folders, even from one world."""
        return [self.run([job])[0] for job in jobs]

    def run_shaken(
        self, jobs: Sequence[Job], times: int, on_done: Callable[[], None]
    ) -> list[list[WorldRun]]:
        """Each job several times over, with the heap and the schedule different each time."""
        point: ForkPoint = "warm" if self.settings.isolation == "fork" else "never"

        def work(slot: WorkerSlot, job: Job) -> list[WorldRun]:
            repeats = [
                replace(job, request=replace(job.request, shake=shake, calls=1))
                for shake in range(1, times + 1)
            ]
            runs = [self._run(slot, it, point=point) for it in repeats]
            on_done()
            return runs

        return self.pool.map(work, jobs)

    def _run(self, slot: WorkerSlot, job: Job, *, point: ForkPoint = "never") -> WorldRun:
        spec = WorkerSpec(job.source, job.world, point, self._probes)
        repeats = self._later_calls and job.source.kind != "command"
        calls = job.request.calls or (job.world.calls if repeats else 1)
        request = replace(job.request, calls=calls)
        planned = None if job.names is None else list(job.names) * calls
        sequence: list[StepResult] = []
        loaded, interrupted, started = None, False, monotonic()
        while True:
            if planned is not None:
                request = replace(request, steps=tuple(map(Step, planned)))
            execution = slot.run(spec, request)
            loaded = loaded or execution.loaded
            sequence += map(self._compact, execution.results)
            if planned is None:
                planned = [it["name"] for it in loaded["scenarios"]] * calls if loaded else []
            if execution.finished and not execution.limit:
                break
            # One test that ends the process must not cost the tests after it.
            self.pool.workspace.check_disk()
            at, interrupted = execution.position, True
            lost = planned[at : at + 1] if at >= 0 else planned
            sequence += [self._cut_short(name, execution) for name in lost]
            planned = [name for name in planned[at + 1 :] if name not in lost]
            if isinstance(request, ReplayRequest):
                request = replace(request, finds_state_dependencies=False)
            if at < 0 or not planned:
                break
        loading = monotonic() - started - sum(result["seconds"] for result in sequence)
        return WorldRun(
            job.world,
            sequence,
            loaded,
            execution.finished,
            execution.log,
            execution.notes,
            loading,
            interrupted,
        )

    def _compact(self, result: StepResult) -> StepResult:
        for key in ("name", "hash", "outcome", "hits"):
            result[key] = self._interned.setdefault(result[key], result[key])  # type: ignore[typeddict-item]
        return result

    def _cut_short(self, name: str, execution: RunResult) -> StepResult:
        advice = " Raise `timeout` if it needs longer." if execution.limit == "time" else ""
        return self.stand_in(
            name, "died", f"it {execution.ending}.{advice}", execution.ending_trace
        )

    def stand_in(self, name: str, outcome: str, detail: str, trace: bytes) -> StepResult:
        """The result of a call that could not report its own."""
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

    def last_call(self, run: WorldRun, name: str) -> StepResult:
        """The call that counts. A scenario that did not load has a stand-in."""
        if calls := run.calls.get(name):
            return calls[-1]
        problems = run.loaded["problems"].values() if run.loaded else ()
        detail = next(iter(problems), "it was not collected in this world")
        trace = event_line("exception", detail)
        return self.stand_in(name, "absent", detail, trace)
