"""The process that runs the orders of one command on a Dask worker.

The first request is the project's archive, and each later one is an order. Its fork servers are
kept between orders. Requests come on standard input and answers go to standard output, pickled.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from mregtest._errors import MregtestError
from mregtest.cluster.orders import Answer, RunnerFailure
from mregtest.cluster.project_archive import ProjectArchive, UnpackedProject
from mregtest.engine.pool import start_pool
from mregtest.engine.worker_process import WorkerFault
from mregtest.engine.worker_spec import PoolConfig
from mregtest.engine.workspace import temporary_folder
from mregtest.project.plugins import Plugins
from mregtest.replay.runs import Order, Runner, Unswappable
from mregtest.worker.protocol.requests import TrialRequest

_POLL_SECONDS = 0.1


class _OrderRunner:
    """Runs orders against this machine's copy of the project."""

    def __init__(self, project: UnpackedProject, runner: Runner) -> None:
        self._project = project
        self._runner = runner
        self._sent: set[str] = set()  # The hashes of the traces that the client has.

    def run(self, order: Order) -> Answer:
        """Run an order. A run that may be peculiar to this machine is left to the client."""
        local, request = self._project.local_argument, order.job.request
        if isinstance(request, TrialRequest):
            changes = (replace(change, file=local(change.file)) for change in request.changes)
            request = replace(request, changes=tuple(changes))
        source = self._project.local_source(order.spec.source)
        spec = replace(order.spec, source=source, fork_file=local(order.spec.fork_file))
        job = replace(order.job, source=source, request=request)
        try:
            run = self._runner.run_on(replace(order, spec=spec, job=job))
        except Unswappable:
            return Answer(None, is_unswappable=True)
        except WorkerFault:
            if not isinstance(request, TrialRequest):
                raise
            return Answer(None)
        workspace = self._runner.pool.workspace
        new = {call["hash"] for call in run.sequence} - self._sent
        traces = [workspace.trace_path(digest).read_bytes() for digest in new]
        # A trace that names a temporary path has another hash on the client.
        folder = os.fsencode(Path(workspace.parent_of_scratch_folders).name)
        if any(folder in trace for trace in traces):
            return Answer(None)
        self._sent |= new
        return Answer(run, traces)


@contextmanager
def _open_runner(archive: ProjectArchive) -> Iterator[_OrderRunner]:
    """Unpack the project. The files are removed when the block ends."""
    with temporary_folder() as (folder, _):
        project = UnpackedProject(archive, Path(folder, "files"))
        project.unpack()
        _adopt_environment(archive, project)
        root = project.local_path(archive.settings.root)
        settings = replace(archive.settings, root=root, jobs=1, outputs={}, scheduler=None)
        has_values = settings.oracle == "trace"
        shared = PoolConfig(
            settings,
            list(map(project.local_package, archive.packages)),
            Plugins(root, list(map(project.local_argument, archive.plugins))).for_runtime,
            {project.local_argument(path): shown for path, shown in archive.audited.items()},
            archive.mutated_lines,
            has_values,
        )
        with start_pool(shared) as pool:
            yield _OrderRunner(project, Runner(pool, later_calls=has_values))


def _adopt_environment(archive: ProjectArchive, project: UnpackedProject) -> None:
    """Give this process the client's import path, and the variables that the client sent."""
    folders = [str(project.local_path(folder)) for folder in archive.import_path]
    sys.path[:0] = folders
    search_path = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
    for name, value in {**archive.variables, "PYTHONPATH": search_path or None}.items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


class _Pipes:
    """Standard input and output, over which the Dask worker sends requests and gets answers.

    When the input closes, the main thread gets a KeyboardInterrupt, even in the middle of a run.
    """

    def __init__(self) -> None:
        # The pipes are moved away, so that a plugin that prints or reads cannot disturb them.
        incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
        threading.Thread(target=self._read_requests, args=(incoming,), daemon=True).start()

    def receive(self) -> Any:
        while True:
            with suppress(queue.Empty):  # A wait with no end would miss another thread's signal.
                return pickle.loads(self._requests.get(timeout=_POLL_SECONDS))

    def send(self, answer: object) -> None:
        pickle.dump(pickle.dumps(answer), self._outgoing)
        self._outgoing.flush()

    def _read_requests(self, incoming: BinaryIO) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                self._requests.put(pickle.load(incoming))
        signal.raise_signal(signal.SIGINT)


def _answer_requests(pipes: _Pipes) -> None:
    """Answer requests until interrupted. A failure is sent as the last answer."""
    try:
        with _open_runner(pipes.receive()) as runner:
            pipes.send(None)
            while True:
                pipes.send(runner.run(pipes.receive()))
    except (MregtestError, OSError) as error:
        pipes.send(RunnerFailure(str(error)))
    except Exception as error:
        traceback.print_exc()
        pipes.send(RunnerFailure(f"mregtest broke there with {error!r}; see the worker's log"))


def main() -> None:
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _answer_requests(_Pipes())
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The input may yet close during the exit.


if __name__ == "__main__":
    main()
