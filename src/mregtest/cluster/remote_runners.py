"""Hands orders to the workers of a cluster, which may join and leave at any time."""

import pickle
import threading
from collections.abc import Callable
from time import monotonic

from mregtest._errors import UsageError
from mregtest.cluster.connection import Cluster, RemoteRunner, WorkerRefused
from mregtest.cluster.orders import Answer
from mregtest.cluster.project_archive import ProjectArchive, shipped_distributions
from mregtest.cluster.worker_checks import installation_difference, this_installation
from mregtest.judge.config import MutationConfig
from mregtest.replay.runs import Order

_RUNNER_MODULE = "mregtest.cluster.runner_process"
_SECONDS_WITHOUT_WORKERS = 30
_SECONDS_TO_CLEAN_UP = 30
_POLL_SECONDS = 0.25
_MOST_LOSSES = 3  # An order that is lost so often may be what kills the workers.
_ADVICE_ON_IGNORED_FILES = (
    "Files that git ignores are not sent; name any that it needs under `ship` in [tool.mregtest]."
)


class RemoteRunners:
    """A runner for each thread of each usable worker. Any thread may call it."""

    def __init__(
        self,
        cluster: Cluster,
        config: MutationConfig,
        archive: ProjectArchive,
        check: Callable[[RemoteRunner], str | None],
    ) -> None:
        """`check` says how a worker's runs differ from the client's, if they do."""
        self.local_turns = threading.Semaphore(config.settings.jobs)
        self._cluster = cluster
        self._config = config
        self._check = check
        self._pickled_archive = pickle.dumps(archive)
        self._shipped = shipped_distributions(archive)
        self._installation = this_installation()
        self._changed = threading.Condition()
        self._started: list[RemoteRunner] = []
        self._free: list[RemoteRunner] = []
        self._is_usable: dict[str, bool] = {}  # By address. A worker is so until it is dropped.
        self._failure: UsageError | None = None
        self._threads = [threading.Thread(target=self._watch_workers, daemon=True)]
        if not cluster.list_workers():
            config.progress.note(f"Waiting for a worker to join {cluster.address}.")
        self._threads[0].start()

    @property
    def threads(self) -> int:
        return sum(self._cluster.threads.values())

    def run(self, order: Order) -> Answer | None:
        """Return a worker's answer, or None if the order was lost too often."""
        for _ in range(_MOST_LOSSES):
            runner = self._take(order)
            try:
                answer = runner.run(order)
            except Exception as error:  # Whatever broke, the other workers can go on.
                self._drop("Lost", runner, error)
            else:
                self._give_back(runner)
                return answer
        return None

    def close(self) -> None:
        """Have the workers clean up."""
        self._cluster.closing.set()
        deadline = monotonic() + _SECONDS_TO_CLEAN_UP
        stops = [threading.Thread(target=one.stop, daemon=True) for one in self._started]
        for thread in stops:
            thread.start()
        for thread in (*stops, *self._threads) if self._cluster.is_connected else ():
            thread.join(max(0, deadline - monotonic()))

    def _take(self, order: Order) -> RemoteRunner:
        """Wait for a runner. One that has the order's fork server already is preferred."""
        with self._changed:
            while True:
                self._config.workspace.raise_if_closing()
                if self._failure:
                    raise self._failure
                if free := [one for one in self._free if self._is_usable.get(one.address)]:
                    break
                self._changed.wait(_POLL_SECONDS)
            runner = next((one for one in free if order.spec in one.specs), free[0])
            self._free.remove(runner)
            return runner

    def _give_back(self, runner: RemoteRunner) -> None:
        with self._changed:
            self._free.append(runner)
            self._changed.notify()

    def _watch_workers(self) -> None:
        """Admit each worker that joins, and note a failure once none is usable."""
        last_had_a_worker, address = monotonic(), self._cluster.address
        try:
            while not self._cluster.closing.is_set():
                present = self._cluster.list_workers()
                for gone in self._is_usable.keys() - present:
                    del self._is_usable[gone]  # A new worker may come to have that address.
                for new in (one for one in present if one not in self._is_usable):
                    self._is_usable[new] = True
                    thread = threading.Thread(target=self._admit, args=(new,), daemon=True)
                    thread.start()
                    self._threads.append(thread)
                if any(self._is_usable.values()):
                    last_had_a_worker = monotonic()
                # A worker that has died is still listed for a moment.
                patience = 4 * _POLL_SECONDS if present else _SECONDS_WITHOUT_WORKERS
                if monotonic() - last_had_a_worker > patience:
                    raise UsageError(
                        f"the Dask scheduler at {address} has no usable worker. Start one with "
                        f"`dask worker {address}`, with the same Python and packages as here, "
                        "then run again to resume."
                    )
                self._cluster.closing.wait(_POLL_SECONDS)
        except UsageError as error:
            self._failure = error
            self._cluster.closing.set()  # That ends each wait for an answer.

    def _admit(self, address: str) -> None:
        """Check a worker, and start a runner for each of its threads."""
        first = RemoteRunner(self._cluster, address)
        try:
            theirs = first.installation()
            if difference := installation_difference(self._installation, theirs, self._shipped):
                raise WorkerRefused(difference)
            try:
                difference = self._check(self._start(first))
            except WorkerRefused as refusal:
                difference = str(refusal).rstrip(".")
            if difference is not None:
                raise WorkerRefused(f"{difference}. {_ADVICE_ON_IGNORED_FILES}")
            self._give_back(first)
            for _ in range(self._cluster.threads.get(address, 1) - 1):
                self._give_back(self._start(RemoteRunner(self._cluster, address, first.name)))
        except WorkerRefused as refusal:
            self._drop("Refused", first, refusal)
        except Exception as error:
            self._drop("Lost", first, error)

    def _start(self, runner: RemoteRunner) -> RemoteRunner:
        self._started.append(runner)
        runner.start(_RUNNER_MODULE, self._pickled_archive)
        return runner

    def _drop(self, verb: str, runner: RemoteRunner, error: Exception) -> None:
        # When the run ends or the scheduler goes away, every worker seems lost.
        if self._cluster.is_connected and not self._cluster.is_closing:
            reason = str(error).rstrip(".") or repr(error)
            self._config.progress.note(f"{verb} worker {runner.name}: {reason}.")
        if runner.address in self._is_usable:
            self._is_usable[runner.address] = False
