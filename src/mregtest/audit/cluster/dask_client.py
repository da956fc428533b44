"""The client's end of a Dask cluster: who is there, and a line to a process on each worker."""

import logging
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mregtest.audit.cluster import dask_agent
from mregtest.model.errors import UsageError

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.2


class WorkerLost(Exception):
    pass


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.address = address
        self.client = client
        self.closing = threading.Event()
        self.threads: dict[str, int] = {}  # Of each worker, by its address, at the last roll call.

    @property
    def is_connected(self) -> bool:
        return bool(self.client.status == "running")

    def roll_call(self) -> list[str]:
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


class Line:
    """To one worker. Its tasks are pinned there, since they need the process that it holds."""

    def __init__(self, cluster: Cluster, address: str) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._key = _new_key()
        self._deputy: Any = None  # While this future is held, the worker keeps the process.
        self.address = address
        self.name = address
        self.threads = cluster.threads[address]

    def inventory(self) -> dask_agent.Inventory:
        """Asked outside the task graph, which a worker with another Python may not read."""
        known = self._client.scheduler_info(n_workers=-1)["workers"].get(self.address, {})
        if (name := known.get("name", self.address)) != self.address:
            self.name = f"{name} ({self.address})"
        answers = self._client.run(dask_agent.inventory, workers=[self.address])
        found: dask_agent.Inventory = answers[self.address]
        return found

    def open(self, module: str, opening: bytes) -> None:
        """Start `python -m module` there, and send it `opening`."""
        parcel = self._client.scatter(opening, workers=[self.address], hash=False, direct=False)
        self._deputy = self._submit(self._key, dask_agent.start, self._key, module, parcel)
        self._await(self._deputy)

    def ask(self, question: bytes) -> bytes:
        future = self._submit(_new_key(), dask_agent.ask, self._key, question)
        self._await(future)
        answer: bytes = future.result()
        return answer

    def _submit(self, key: str, function: Callable[..., object], *arguments: object) -> Any:
        return self._client.submit(function, *arguments, key=key, workers=[self.address])

    def _await(self, future: Any) -> None:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(_POLL_SECONDS):
            if self._cluster.closing.is_set() or self.address not in self._cluster.threads:
                raise WorkerLost("it left the cluster")
        if future.status in ("cancelled", "lost"):
            raise WorkerLost("it left the cluster")
        if (error := future.exception()) is not None:
            raise WorkerLost(str(error))

    def close(self) -> None:
        """Returns once the worker is clean."""
        if self._deputy is not None and self._cluster.is_connected:
            with suppress(Exception):  # If the worker has gone, its process has seen that.
                if self.address in self._cluster.threads:
                    self._client.run(dask_agent.dismiss, self._key, workers=[self.address])
        self._deputy = None


def _new_key() -> str:
    return f"mregtest-{uuid.uuid4().hex}"


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        import distributed
    except ImportError as error:
        raise UsageError(
            "--scheduler needs Dask distributed. Install it: pip install 'distributed>=2025.4'."
        ) from error
    # Whatever matters of Dask's troubles is reported here, in one line and by name.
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
        yield Cluster(client, address)
    finally:
        with suppress(Exception):
            client.close(timeout=_CONNECT_SECONDS)
