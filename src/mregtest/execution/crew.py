"""Runs requests on workers, several at a time."""

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from mregtest.execution.setup import Posting, Setup
from mregtest.execution.worker import Execution, Worker
from mregtest.execution.workspace import Workspace
from mregtest.model.protocol import Request

_T = TypeVar("_T")
_R = TypeVar("_R")


class Seat:
    """One job's worth of processes. It keeps its waiting parents while their world is in use."""

    def __init__(self, workspace: Workspace, setup: Setup) -> None:
        self._workspace = workspace
        self._setup = setup
        self._waiting: dict[Posting, Worker] = {}

    def run(
        self,
        posting: Posting,
        request: Request,
        *,
        alone: bool = False,
        load_seconds: float | None = None,
        answer: Callable[[Any], object] | None = None,
    ) -> Execution:
        """`alone` is for a run that writes to the project. A command may, so it always is."""
        for other in list(self._waiting):
            if (other.source, other.world) != (posting.source, posting.world):
                self._waiting.pop(other).close()
        with ExitStack() as stack:
            if alone or posting.source.kind == "command":
                stack.enter_context(self._workspace.alone_in(self._setup.settings.root))
                stack.enter_context(self._workspace.restoring(posting.source.outputs))
            worker = self._waiting.pop(posting, None) or Worker(
                self._workspace, self._setup, posting
            )
            try:
                execution = worker.run(request, load_seconds=load_seconds, answer=answer)
            except BaseException:
                worker.close()
                raise
            if worker.alive:
                self._waiting[posting] = worker
            else:
                worker.close()
        return execution

    def close(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1].close()


class Crew:
    def __init__(self, workspace: Workspace, setup: Setup) -> None:
        self.workspace = workspace
        self.setup = setup
        self._seats = [Seat(workspace, setup) for _ in range(setup.settings.jobs)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for seat in self._seats:
            seat.close()

    def map(self, work: Callable[[Seat, _T], _R], items: Iterable[_T]) -> list[_R]:
        """Items are started in order, and their results come back in order."""
        queue = list(enumerate(items))[::-1]
        results: dict[int, _R] = {}
        failures: list[BaseException] = []

        def serve(seat: Seat) -> None:
            while not failures:
                try:
                    index, item = queue.pop()
                except IndexError:
                    return
                try:
                    results[index] = work(seat, item)
                except BaseException as error:
                    failures.append(error)

        threads = [threading.Thread(target=serve, args=(it,)) for it in self._seats[: len(queue)]]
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


def _wait_for(threads: list[threading.Thread]) -> None:
    for thread in threads:
        while thread.is_alive():
            thread.join(0.5)  # With no timeout, Windows would not let Ctrl-C through.
