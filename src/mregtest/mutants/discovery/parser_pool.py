"""The pool of processes that parse files.

Parsing runs outside the controller because libcst is slow to import and can crash.
"""

import logging
import multiprocessing
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Self

from mregtest._errors import MregtestError, UsageError
from mregtest.mutants.discovery.parser_process import ParserSetup, initialize, run_task
from mregtest.mutants.discovery.source_files import FileResult, SourceBytes
from mregtest.project.plugins import Plugins

logger = logging.getLogger(__name__)

# Starting a process costs about as much as working through this much source.
_BYTES_PER_PROCESS = 150_000


class _ParserProcess:
    """One parser process. It starts with its first task, and again after a crash.

    Each has an executor of its own, because a crash fails every task of an executor.
    """

    def __init__(self, setup: ParserSetup) -> None:
        self._setup = setup
        self._executor: ProcessPoolExecutor | None = None
        self._pipe_ends = ExitStack()

    def submit(self, method: str, *arguments: object) -> Future[Any]:
        """Start a method of `ParserTasks`. After a crash, its future raises `BrokenProcessPool`."""
        if self._executor is not None:
            try:
                return self._executor.submit(run_task, self._setup, method, *arguments)
            except BrokenProcessPool:
                self.close()
        logger.debug("starting a parser process")
        context = multiprocessing.get_context("spawn")
        reader, writer = context.Pipe(duplex=False)
        self._pipe_ends.enter_context(reader)
        self._pipe_ends.enter_context(writer)
        with _safe_import_path():
            self._executor = ProcessPoolExecutor(1, context, initialize, (reader,))
            return self._executor.submit(run_task, self._setup, method, *arguments)

    def close(self) -> None:
        """End the process, even in the middle of a task."""
        self._pipe_ends.close()  # This ends a process that is busy.
        if self._executor is not None:
            # This ends an idle one, without the time that Python takes to free its syntax trees.
            with suppress(BrokenProcessPool):
                self._executor.submit(os._exit, 0)
            self._executor.shutdown()
            self._executor = None


@contextmanager
def _safe_import_path() -> Iterator[None]:
    """Keep the current folder off the import path of the Pythons that start in this block.

    A module of the user's could otherwise shadow the standard library. `multiprocessing` takes
    neither flags nor an environment for its processes, so this sets the controller's own.
    """
    previous = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if previous is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = previous


class ParserPool:
    """Runs the methods of `ParserTasks` in parser processes, which end with the `with` block."""

    def __init__(
        self, plugins: Plugins, selection: Sequence[str], root: Path | None = None
    ) -> None:
        self._setup = ParserSetup(root or plugins.root, plugins.names, tuple(selection))
        self._processes = [_ParserProcess(self._setup)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self._processes:
            process.close()

    def ask(self, method: Literal["operators", "catalogue", "plugin_operators"]) -> Any:
        """Return the result of a method that describes the operators."""
        try:
            return self._processes[0].submit(method).result()
        except BrokenProcessPool:
            if self._setup.plugins:
                raise UsageError(
                    f"the process ended while loading the plugins {', '.join(self._setup.plugins)}."
                    " Mend the plugin or stop loading it."
                ) from None
            raise MregtestError("cannot start the parser. Reinstall mregtest.") from None

    def examine(
        self, task: Literal["mutate", "scan"], files: Sequence[SourceBytes], jobs: int
    ) -> Iterator[tuple[SourceBytes, FileResult[Any]]]:
        """Yield each file with its mutants or hazards, in the order given."""
        size = sum(len(file.data) for file in files)
        while len(self._processes) < min(jobs, len(files), size // _BYTES_PER_PROCESS):
            self._processes.append(_ParserProcess(self._setup))
        idle = deque(self._processes)
        busy: dict[Future[Any], _ParserProcess] = {}
        waiting = deque(files)
        started: deque[tuple[SourceBytes, Future[Any]]] = deque()
        while waiting or started:
            while waiting and idle:
                file, process = waiting.popleft(), idle.popleft()
                logger.debug("parsing %s", file.path)
                future = process.submit("examine", task, file)
                busy[future] = process
                started.append((file, future))
            finished, _ = wait(busy, return_when=FIRST_COMPLETED)
            idle.extend(busy.pop(future) for future in finished)
            while started and started[0][1] not in busy:
                file, future = started.popleft()
                yield file, _file_result(file, future)


def _file_result(file: SourceBytes, future: Future[FileResult[Any]]) -> FileResult[Any]:
    try:
        return future.result()
    except BrokenProcessPool:
        return FileResult.skipping(file.path, "the parser crashed on it")
