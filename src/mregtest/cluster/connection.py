"""The client's connection to a Dask cluster, and to each of its workers."""

import logging
import pickle
import queue
import threading
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from mregtest._errors import UsageError
from mregtest.cluster import dask_tasks
from mregtest.cluster.orders import Answer, RunnerFailure
from mregtest.cluster.worker_checks import Installation, this_installation
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.replay.runs import Order

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.2


class WorkerLost(Exception):
    """A worker died or left, or its task broke. The message says which."""


class WorkerRefused(Exception):
    """A worker cannot give the results that the client would. The message says why."""


class Cluster:
    """A Dask scheduler that the client is connected to."""

    def __init__(self, client: Any, address: str, cancelled: threading.Event) -> None:
        self.address = address
        self.client = client
        self.closing = threading.Event()
        self._cancelled = cancelled
        self.threads: dict[str, int] = {}  # Of each worker by its address, when last listed.

    @property
    def is_closing(self) -> bool:
        """Whether the run has ended or was interrupted, so that no answer is waited for."""
        return self.closing.is_set() or self._cancelled.is_set()

    @property
    def is_connected(self) -> bool:
        return bool(self.client.status == "running")

    def list_workers(self) -> list[str]:
        """Ask the scheduler for its workers, update `threads`, and return their addresses."""
        try:
            if not self.is_connected:
                raise ConnectionError("the connection closed")
            self.threads = self.client.nthreads()
        except Exception as error:  # Dask has no one type for a broken connection.
            raise UsageError(
                f"lost the Dask scheduler at {self.address}: {error}. Finished verdicts are "
                "kept: start it again, then run again to resume."
            ) from error
        return sorted(self.threads)


class RemoteRunner:
    """One runner on a Dask worker. Its tasks are pinned to that worker."""

    def __init__(self, cluster: Cluster, address: str, name: str = "") -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._runner_key = _new_key()
        self._start_task: Any = None  # While this future is held, the worker keeps its runner.
        self.address = address
        self.name = name or address
        self.specs: set[WorkerSpec] = set()  # Those of the orders that it has run.

    def installation(self) -> Installation:
        """Return what is installed on the worker, and learn its name."""
        known = self._client.scheduler_info(n_workers=-1)["workers"].get(self.address, {})
        if (name := known.get("name", self.address)) != self.address:
            self.name = f"{name} ({self.address})"
        try:
            # This is no task, because a worker with another Python may be unable to read one.
            answers = self._client.run(this_installation, workers=[self.address])
        except (ImportError, AttributeError) as error:
            raise WorkerRefused(f"it lacks this version of mregtest ({error})") from error
        installation: Installation = answers[self.address]
        return installation

    def start(self, module: str, pickled_archive: bytes) -> None:
        """Start `python -m module` on the worker, and send it the project."""
        key, pinned = self._runner_key, [self.address]
        archive = self._client.scatter(pickled_archive, workers=pinned, hash=False, direct=False)
        self._start_task = self._client.submit(
            dask_tasks.start_runner, key, module, archive, key=key, workers=pinned
        )
        self._answer_of(self._start_task)

    def run(self, order: Order) -> Answer:
        """Run one order as one Dask task."""
        self.specs.add(order.spec)
        task = self._client.submit(
            dask_tasks.run_order,
            self._runner_key,
            pickle.dumps(order),
            key=_new_key(),
            workers=[self.address],
        )
        result: Answer = self._answer_of(task)
        return result

    def stop(self) -> None:
        """End the runner, and return once it has removed its files."""
        is_present = self._cluster.is_connected and self.address in self._cluster.threads
        if self._start_task is not None and is_present:
            with suppress(Exception):  # If the worker has just gone, its runner ends by itself.
                self._client.run(dask_tasks.stop_runner, self._runner_key, workers=[self.address])
        self._start_task = None

    def _answer_of(self, task: Any) -> Any:
        """Wait for the runner's answer to a task, or raise WorkerLost or WorkerRefused."""
        # Dask waits for ever for a pinned task whose worker has gone, so another thread does that.
        fetched: queue.SimpleQueue[bytes | WorkerLost] = queue.SimpleQueue()
        threading.Thread(target=lambda: fetched.put(_fetch(task)), daemon=True).start()
        while not self._cluster.is_closing and self.address in self._cluster.threads:
            try:
                pickled = fetched.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(pickled, WorkerLost):
                raise pickled
            answer = pickle.loads(pickled)
            if isinstance(answer, RunnerFailure):
                raise WorkerRefused(answer.reason)
            return answer
        raise WorkerLost("it left the cluster")


def _fetch(task: Any) -> bytes | WorkerLost:
    """Wait for a task, and return its result or the reason why it has none."""
    try:
        result: bytes = task.result()
    except CancelledError:
        return WorkerLost("it left the cluster")
    except BaseException as error:  # Whoever waits for this thread must hear of every failure.
        return WorkerLost(str(error))
    return result


def _new_key() -> str:
    return f"mregtest-{uuid.uuid4().hex}"


@contextmanager
def connected(address: str, cancelled: threading.Event) -> Iterator[Cluster]:
    """Connect to the scheduler at `address` for as long as the block runs."""
    try:
        import distributed  # It is an optional dependency.
    except ImportError as error:
        raise UsageError(
            "--scheduler needs Dask distributed. Install it: pip install 'distributed>=2025.4'."
        ) from error
    # mregtest reports each failure that matters in one line, so Dask's own logs are silenced.
    for name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module=r"distributed\.")
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False, name="mregtest")
    except Exception as error:
        raise UsageError(
            f"cannot reach a Dask scheduler at {address}: {error}. Start one with "
            "`dask scheduler`, and give the address that it prints, such as tcp://HOST:8786."
        ) from error
    try:
        yield Cluster(client, address, cancelled)
    finally:
        with suppress(Exception):
            client.close(timeout=_CONNECT_SECONDS)
