"""The fork servers that wait between requests."""

import threading

from mregtest.engine.worker_process import Worker
from mregtest.engine.worker_spec import WorkerSpec

_MOST_BEYOND_JOBS = 28  # Enough for two in each world of an audit.


class IdleServers:
    """The idle fork servers. If there are too many, the one that was used longest ago is closed."""

    def __init__(self, jobs: int) -> None:
        self._most = jobs + _MOST_BEYOND_JOBS
        self._idle: list[Worker] = []
        self._lock = threading.Lock()

    def take(self, spec: WorkerSpec) -> Worker | None:
        with self._lock:
            for worker in reversed(self._idle):
                if worker.spec == spec:
                    self._idle.remove(worker)
                    return worker
        return None

    def put(self, worker: Worker) -> None:
        with self._lock:
            self._idle.append(worker)
            oldest = self._idle.pop(0) if len(self._idle) > self._most else None
        if oldest is not None:
            oldest.close()

    def close(self) -> None:
        # They all start to leave before the first is waited for.
        for worker in self._idle:
            worker.dismiss()
        while self._idle:
            self._idle.pop().close()
