"""Hands shards to the workers of a cluster, which may join and leave at any time."""

import pickle
import queue
import threading
from collections.abc import Generator, Sequence
from time import monotonic

from mregtest.audit.cluster.connection import Cluster, RemoteWorker, WorkerRefused
from mregtest.audit.cluster.project_archive import pack, shipped_distributions
from mregtest.audit.cluster.shard_queue import ShardQueue
from mregtest.audit.cluster.shard_results import ShardResult
from mregtest.audit.cluster.worker_checks import (
    baseline_difference,
    baseline_hashes,
    installation_difference,
    this_installation,
)
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.mutation.config import MutationConfig

_RUNNER_MODULE = "mregtest.audit.cluster.shard_runner"
_SECONDS_WITHOUT_WORKERS = 30
_SECONDS_TO_CLEAN_UP = 30
_POLL_SECONDS = 0.25
_ADVICE_ON_IGNORED_FILES = (
    "Files that git ignores are not sent; name any that it needs under `ship` in [tool.mregtest]."
)


class Dispatcher:
    """Keeps every usable worker busy with a shard, from one thread for each worker."""

    def __init__(
        self,
        cluster: Cluster,
        config: MutationConfig,
        baseline: Baseline,
        mutants: Sequence[Mutant],
    ) -> None:
        archive = pack(config)
        self._cluster = cluster
        self._progress = config.progress
        self._pickled_archive = pickle.dumps(archive)
        self._shipped = shipped_distributions(archive)
        self._installation = this_installation()
        self._baseline_hashes = baseline_hashes(baseline)
        self._shards = ShardQueue(mutants)
        self._mutants_left = len(mutants)
        self._results: queue.SimpleQueue[tuple[list[Mutant], ShardResult]] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}  # By the worker's address.

    def results(self) -> Generator[tuple[list[Mutant], ShardResult]]:
        """Yield each shard with its result, until every mutant has been yielded once.

        Close the iterator to have the workers clean up.
        """
        last_had_a_worker = monotonic()
        try:
            while self._mutants_left:
                present = self._start_threads_for_new_workers()
                if any(self._threads[address].is_alive() for address in present):
                    last_had_a_worker = monotonic()
                elif present or monotonic() - last_had_a_worker > _SECONDS_WITHOUT_WORKERS:
                    self._give_up_unless_changed(present)
                try:
                    shard, result = self._results.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                self._mutants_left -= len(shard)
                yield shard, result
        finally:
            self._stop_threads()

    def _start_threads_for_new_workers(self) -> list[str]:
        """Give each worker that has just joined a thread, and return the addresses of all."""
        present = self._cluster.list_workers()
        for address, thread in list(self._threads.items()):
            if address not in present and not thread.is_alive():
                del self._threads[address]  # A new worker may come to have that address.
        for address in present:
            if address not in self._threads:
                worker = RemoteWorker(self._cluster, address)
                thread = threading.Thread(target=self._use_worker, args=(worker,), daemon=True)
                self._threads[address] = thread
                thread.start()
        return present

    def _give_up_unless_changed(self, present: list[str]) -> None:
        """Raise UsageError, unless a result has just come or a worker has just joined or left."""
        if self._results.empty() and self._cluster.list_workers() == present:
            address = self._cluster.address
            raise UsageError(
                f"the Dask scheduler at {address} has no usable worker. Start one with "
                f"`dask worker {address}`, with the same Python and packages as here, then run "
                "again to resume."
            )

    def _stop_threads(self) -> None:
        self._cluster.closing.set()
        self._shards.close()
        deadline = monotonic() + _SECONDS_TO_CLEAN_UP
        for thread in self._threads.values():
            if self._cluster.is_connected:
                thread.join(max(0, deadline - monotonic()))

    def _use_worker(self, worker: RemoteWorker) -> None:
        """Check a worker, and then run shards on it until the run ends or the worker is lost."""
        try:
            self._check_installation(worker)
            self._start_and_check_baseline(worker)
            while shard := self._shards.take(worker.threads, sum(self._cluster.threads.values())):
                self._run_shard(worker, shard)
        except WorkerRefused as refusal:
            self._note_dropped("Refused", worker, refusal)
        except Exception as error:  # Whatever broke, the other workers can go on.
            self._note_dropped("Lost", worker, error)
        finally:
            worker.stop_runner()

    def _check_installation(self, worker: RemoteWorker) -> None:
        theirs = worker.installation()
        if difference := installation_difference(self._installation, theirs, self._shipped):
            raise WorkerRefused(difference)

    def _start_and_check_baseline(self, worker: RemoteWorker) -> None:
        difference: str | None
        try:
            theirs = worker.start_runner(_RUNNER_MODULE, self._pickled_archive)
            difference = baseline_difference(self._baseline_hashes, theirs)
        except WorkerRefused as refusal:
            difference = str(refusal).rstrip(".")
        if difference is not None:
            raise WorkerRefused(f"{difference}. {_ADVICE_ON_IGNORED_FILES}")

    def _run_shard(self, worker: RemoteWorker, shard: list[Mutant]) -> None:
        try:
            self._results.put((shard, worker.run_shard(shard)))
        except BaseException:
            if given_up := self._shards.put_back(shard):
                # They have no outcome, so the client will judge them itself.
                self._results.put((given_up, ShardResult()))
            raise

    def _note_dropped(self, verb: str, worker: RemoteWorker, error: Exception) -> None:
        # When the run ends or the scheduler goes away, every worker seems lost.
        if self._cluster.is_connected and not self._cluster.closing.is_set():
            reason = str(error).rstrip(".") or repr(error)
            self._progress.note(f"{verb} worker {worker.name}: {reason}.")
