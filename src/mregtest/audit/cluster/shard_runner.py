"""The process that runs the shards of one run on a Dask worker. Its argument is the number of jobs.

The first request is the project's archive, and is answered with the hashes of the baseline. Each
later one is a shard, and is answered with its result. The baseline is kept between shards, so that
a small shard is cheap. Requests come on standard input and answers go to standard output, pickled.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from mregtest.audit.cluster.project_archive import ProjectArchive, UnpackedProject
from mregtest.audit.cluster.shard_results import (
    RunnerFailure,
    ShardResult,
    needed_trials,
    trial_key,
)
from mregtest.audit.cluster.worker_checks import baseline_hashes
from mregtest.engine.pool import WorkerPool
from mregtest.engine.workspace import temporary_folder
from mregtest.model.errors import BaselineError, MregtestError
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.model.progress import Silent
from mregtest.model.verdicts import Errored, Flagged
from mregtest.mutation.baseline import BaselineRuns
from mregtest.mutation.config import MutationConfig, open_config_for, open_pool
from mregtest.mutation.judging import plan_mutants
from mregtest.mutation.trials import run_trials
from mregtest.project.plugins import Plugins

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _ShardRunner:
    """Runs shards against this machine's copy of the project and its baseline."""

    project: UnpackedProject
    config: MutationConfig
    pool: WorkerPool
    baseline: Baseline
    sends_traces: bool

    def run(self, shard: Sequence[Mutant]) -> ShardResult:
        """Run the trials of a shard's mutants.

        An outcome that may be peculiar to this machine is left out, and the client then judges
        that mutant itself.
        """
        mutants = [self.project.local_mutant(mutant) for mutant in shard]
        plans = plan_mutants(self.config, self.baseline, mutants)
        outcomes = run_trials(self.pool, self.config, self.baseline, plans)
        result = ShardResult()
        for plan in plans:
            own = outcomes[plan.mutant.id]
            for rank, trial in needed_trials(plan, self.baseline, own):
                outcome = own.get(rank)
                if outcome is None or isinstance(outcome.verdict, Errored):
                    break
                if isinstance(outcome.verdict, Flagged):
                    if self._holds_a_local_path(outcome.verdict.hash):
                        break
                    if self.sends_traces:
                        result.traces.append(self._trace(outcome.verdict.baseline_hash))
                        result.traces.append(self._trace(outcome.verdict.hash))
                functions = set(map(self.project.with_client_paths, outcome.functions))
                result.outcomes[trial_key(rank, trial)] = replace(outcome, functions=functions)
        return result

    def _holds_a_local_path(self, digest: str) -> bool:
        """Return True if a trace names a temporary path, and so has another hash on the client."""
        return os.fsencode(Path(self.pool.workspace.parent_of_scratch_folders).name) in self._trace(
            digest
        )

    def _trace(self, digest: str) -> bytes:
        return self.pool.workspace.trace_path(digest).read_bytes()


@contextmanager
def _open_runner(archive: ProjectArchive, jobs: int) -> Iterator[_ShardRunner]:
    """Unpack the project and take its baseline. The files are removed when the block ends."""
    with temporary_folder() as (folder, _):
        project = UnpackedProject(archive, Path(folder, "files"))
        project.unpack()
        _adopt_environment(archive, project)
        root = project.local_path(archive.settings.root)
        settings = replace(
            archive.settings, root=root, jobs=jobs, outputs={}, scheduler=None, no_cache=True
        )
        packages = list(map(project.local_package, archive.packages))
        sources = list(map(project.local_source, archive.sources))
        plugins = Plugins(root, list(map(project.local_argument, archive.plugins)))
        with open_config_for(settings, packages, [], sources, plugins, Silent()) as opened:
            # Traces are kept even if the client wants none, to look for local paths in them.
            config = replace(opened, keeps_traces=True)
            with open_pool(config) as pool:
                baseline = BaselineRuns(pool, config, full=True).baseline
                if baseline.refusal is not None:
                    raise BaselineError(f"it has no usable baseline: {baseline.refusal}")
                yield _ShardRunner(project, config, pool, baseline, archive.wants_traces)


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

    When the input closes, the main thread gets a KeyboardInterrupt, even in the middle of a shard.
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


def _answer_requests(pipes: _Pipes, jobs: int) -> None:
    """Answer requests until interrupted. A failure is sent as the last answer."""
    try:
        with _open_runner(pipes.receive(), jobs) as runner:
            pipes.send(baseline_hashes(runner.baseline))
            while True:
                pipes.send(runner.run(pipes.receive()))
    except (MregtestError, OSError) as error:
        pipes.send(RunnerFailure(str(error)))
    except Exception as error:
        traceback.print_exc()
        pipes.send(RunnerFailure(f"mregtest broke there with {error!r}; see the worker's log"))


def main() -> None:
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _answer_requests(_Pipes(), jobs=int(sys.argv[1]))
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The input may yet close during the exit.


if __name__ == "__main__":
    main()
