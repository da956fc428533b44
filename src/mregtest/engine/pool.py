"""Runs requests on workers, several at a time."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from typing import Self, TypeVar

from mregtest.engine.idle_servers import IdleServers
from mregtest.engine.protection.refusals import LOADING
from mregtest.engine.worker_process import Answer, Listener, Worker
from mregtest.engine.worker_spec import PoolConfig, WorkerSpec
from mregtest.engine.workspace import Workspace
from mregtest.interpreter.cpython_names import require_supported
from mregtest.worker.protocol.requests import Request
from mregtest.worker.protocol.results import RunResult

logger = logging.getLogger(__name__)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# This stands in for a call's name among the calls that must run alone.
_UNNAMED_CALL = "<a test of the whole suite>"


class Workers:
    """Finds or starts a worker for each request. Any thread may call it."""

    def __init__(self, workspace: Workspace, config: PoolConfig) -> None:
        self._workspace = workspace
        self._config = config
        self._idle = IdleServers(config.settings.jobs)

    def run(
        self,
        spec: WorkerSpec,
        request: Request,
        *,
        load_seconds: float | None = None,
        answer: Answer | None = None,
        listener: Listener | None = None,
    ) -> RunResult:
        """Run one request, and reset the project's copy if it has changed that.

        Runs go side by side until one is about to change a shared file or to use a server. Unless
        it is the only one, that run is stopped before it does, and is started again once it is.
        """
        schedule = spec.world.draw("schedule")
        if spec.fork_point != "never" and schedule and schedule.preempts:
            # A further schedule starts with the first call, so one fork server does for all.
            request = replace(request, schedule=schedule)
            spec = replace(spec, world=replace(spec.world, index=0))
        sharing = self._workspace.sharing_calls[replace(spec.source, only_tests=())]
        # A run that asks questions cannot be started again, since its answers have been used.
        alone = spec.source.kind == "command" or answer is not None or _shares(request, sharing)
        while True:
            turn = self._workspace.turns.taking(self._config.settings.root, alone=alone)
            with self._workspace.running(), turn as become_alone:
                copy = self._workspace.copy.in_world(spec.world)
                if alone:
                    copy.reset()
                result = self._run_once(
                    spec,
                    lambda worker: worker.run(
                        request,
                        become_alone=become_alone,
                        load_seconds=load_seconds,
                        answer=answer,
                        listener=listener,
                    ),
                )
                if alone or (result.shared_positions and not result.must_run_alone):
                    copy.reset()
                elif copy.is_changed() and not result.must_run_alone:
                    # Some program has written without asking. It is not known in which call.
                    result.must_run_alone, result.shared_positions = True, {-1}
            sharing.update(_sharing_calls(request, result))
            if result.must_restart:
                logger.info("%s needs a worker that is set up otherwise", spec.source.label)
            elif result.must_run_alone:
                logger.info("%s uses a shared file or server, so it runs alone", spec.source.label)
                alone = True
            else:
                return result

    def close(self) -> None:
        self._idle.close()

    def _run_once(self, spec: WorkerSpec, run: Callable[[Worker], RunResult]) -> RunResult:
        """Run the request from the latest fork point that has not proved unusable."""
        unusable = self._workspace.unusable_fork_points
        while (
            key := (spec.source.label, spec.fork_point, spec.fork_file, spec.fixtures)
        ) in unusable:
            is_plain = not (spec.fork_file or spec.fixtures)
            point = "cold" if is_plain else spec.fork_point
            spec = replace(spec, fork_point=point, fork_file="", fixtures=())
        worker = self._idle.take(spec) or Worker(self._workspace, self._config, spec)
        try:
            result = run(worker)
        except BaseException:
            worker.close()
            raise
        is_late = spec.fork_file or spec.fixtures
        if (is_late and not worker.is_fork_server) or not worker.can_serve_again:
            if is_late or spec.fork_point == "warm":
                unusable.add(key)
            # A test's trace holds the set-up of its fixtures, so all runs must agree on those.
            result.must_restart |= bool(spec.fixtures)
        if worker.is_alive and not result.must_restart:
            self._idle.put(worker)
        else:
            worker.close()
        return result


class WorkerPool:
    """The workers of one command. They are closed when the `with` block ends."""

    def __init__(self, workspace: Workspace, config: PoolConfig) -> None:
        require_supported()
        self.workspace = workspace
        self.config = config
        self.workers = Workers(workspace, config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.workers.close()

    def map(
        self, work: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int = 0
    ) -> list[_Result]:
        """Call `work` for each item on one of `jobs` threads, and return the results in order.

        The default is `--jobs`. Items start in order. Once one raises, no further item starts.
        """
        pending = deque(enumerate(items))
        results: dict[int, _Result] = {}
        lock = threading.Lock()

        def next_item() -> tuple[int, _Item] | None:
            with lock:
                return pending.popleft() if pending else None

        def serve() -> None:
            try:
                for index, item in iter(next_item, None):
                    results[index] = work(item)
            finally:
                with lock:
                    pending.clear()

        jobs = jobs or self.config.settings.jobs
        with ThreadPoolExecutor(jobs) as executor:
            try:
                futures = [executor.submit(serve) for _ in range(min(jobs, len(pending)))]
                _wait_for(futures)
            except BaseException:
                self.workspace.cancel()
                raise
        for future in futures:
            future.result()
        return [results[index] for index in range(len(results))]


@contextmanager
def start_pool(config: PoolConfig) -> Iterator[WorkerPool]:
    """Yield a pool with a workspace of its own."""
    with (
        Workspace(config.settings, config.packages) as workspace,
        WorkerPool(workspace, config) as pool,
    ):
        yield pool


def _wait_for(futures: list[Future[None]]) -> None:
    # With no timeout, Windows would not let Ctrl-C through.
    while wait(futures, timeout=0.5).not_done:
        pass


def _shares(request: Request, sharing: set[str]) -> bool:
    """Return True if the request holds a call that is known to need a turn alone."""
    if request.plan is None or LOADING in sharing:
        return bool(sharing)
    return any(call.name in sharing for call in request.plan)


def _sharing_calls(request: Request, run: RunResult) -> Iterator[str]:
    """Yield the name of each call that changed a shared file or used a server."""
    yield from (result["name"] for result in run.results if result["shared"])
    calls = request.plan or ()
    for position in run.shared_positions:
        if position < 0:
            yield LOADING
        elif position < len(calls):
            yield calls[position].name
        elif run.must_run_alone:
            yield _UNNAMED_CALL
