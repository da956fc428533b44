"""Runs requests on workers, several at a time."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar

from mregtest.engine.worker import Worker
from mregtest.engine.worker_spec import PoolConfig, WorkerSpec
from mregtest.engine.workspace import Workspace
from mregtest.model.requests import Request
from mregtest.model.results import RunResult

_T = TypeVar("_T")
_R = TypeVar("_R")

_ANY_STEP = "<import>"  # Loading the scenarios is what needs the turn.
_UNNAMED_STEP = "<a test of the whole suite>"


class WorkerSlot:
    """One job's worth of processes. It keeps its waiting parents while their world is in use."""

    def __init__(self, workspace: Workspace, setup: PoolConfig) -> None:
        self._workspace = workspace
        self._setup = setup
        self._waiting: dict[WorkerSpec, Worker] = {}

    def run(
        self,
        spec: WorkerSpec,
        request: Request,
        *,
        load_seconds: float | None = None,
        answer: Callable[[Any], object] | None = None,
    ) -> RunResult:
        """Run one request, and put back every file of the user's that it changed.

        Runs go side by side until one is about to change such a file or to use a server. That
        run is stopped before it does, and is started again once it can be the only one.
        """
        for other in list(self._waiting):
            if (other.source, other.world) != (spec.source, spec.world):
                self._waiting.pop(other).close()
        sharing = self._workspace.sharing[spec.source]
        # A run that asks questions cannot be started again, since its answers have been used.
        alone = spec.source.kind == "command" or answer is not None or _shares(request, sharing)
        while True:
            turn = self._workspace.turns.taking(self._setup.settings.root, alone=alone)
            with self._workspace.running(), turn as is_alone:
                execution = self._run_once(spec, request, is_alone, load_seconds, answer)
            sharing.update(_sharing_steps(request, execution))
            if not execution.must_run_alone:
                return execution
            alone = True

    def _run_once(
        self,
        spec: WorkerSpec,
        request: Request,
        is_alone: bool,
        load_seconds: float | None,
        answer: Callable[[Any], object] | None,
    ) -> RunResult:
        if spec.fork_point == "warm" and spec.source in self._workspace.imports_each_time:
            spec = replace(spec, fork_point="cold")
        worker = self._waiting.pop(spec, None) or Worker(self._workspace, self._setup, spec)
        try:
            execution = worker.run(
                request, is_alone=is_alone, load_seconds=load_seconds, answer=answer
            )
        except BaseException:
            worker.close()
            raise
        if spec.fork_point == "warm" and not worker.can_serve_again:
            self._workspace.imports_each_time.add(spec.source)
        if worker.alive:
            self._waiting[spec] = worker
        else:
            worker.close()
        return execution

    def close(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1].close()


def _shares(request: Request, sharing: set[str]) -> bool:
    """Return True if the request holds a step that is known to need a turn alone."""
    if request.steps is None or _ANY_STEP in sharing:
        return bool(sharing)
    return any(step.name in sharing for step in request.steps)


def _sharing_steps(request: Request, execution: RunResult) -> Iterator[str]:
    """Yield the name of each step that changed the user's files or used a server."""
    yield from (result["name"] for result in execution.results if result["shared"])
    steps = request.steps or ()
    for position in execution.shared_positions:
        if position < 0:
            yield _ANY_STEP
        elif position < len(steps):
            yield steps[position].name
        elif execution.must_run_alone:
            yield _UNNAMED_STEP


class WorkerPool:
    def __init__(self, workspace: Workspace, setup: PoolConfig) -> None:
        self.workspace = workspace
        self.config = setup
        self._slots = [WorkerSlot(workspace, setup) for _ in range(setup.settings.jobs)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for slot in self._slots:
            slot.close()

    def map(self, work: Callable[[WorkerSlot, _T], _R], items: Iterable[_T]) -> list[_R]:
        """Items are started in order, and their results come back in order."""
        queue = list(enumerate(items))[::-1]
        results: dict[int, _R] = {}
        failures: list[BaseException] = []

        def serve(slot: WorkerSlot) -> None:
            while not failures:
                try:
                    index, item = queue.pop()
                except IndexError:
                    return
                try:
                    results[index] = work(slot, item)
                except BaseException as error:
                    failures.append(error)

        threads = [threading.Thread(target=serve, args=(it,)) for it in self._slots[: len(queue)]]
        try:
            for thread in threads:
                thread.start()
            _wait_for(threads)
        except BaseException:
            self.workspace.closing.set()
            self.workspace.watchdog.expire_all()
            _wait_for(threads)
            raise
        if failures:
            raise failures[0]
        return [results[index] for index in range(len(results))]


@contextmanager
def start_pool(config: PoolConfig) -> Iterator[WorkerPool]:
    with Workspace() as workspace, WorkerPool(workspace, config) as pool:
        yield pool


def _wait_for(threads: list[threading.Thread]) -> None:
    for thread in threads:
        while thread.is_alive():
            thread.join(0.5)  # With no timeout, Windows would not let Ctrl-C through.
