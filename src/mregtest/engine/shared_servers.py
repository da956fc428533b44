"""Fork servers that are kept between requests for whichever slot needs them next."""

import threading

from mregtest.engine.worker import Worker
from mregtest.engine.worker_spec import WorkerSpec

_MOST_IDLE = 16  # Enough for one in each world of an audit.


class SharedServers:
    """The idle fork servers. If there are too many, the one that was used longest ago is closed."""

    def __init__(self) -> None:
        self._idle: list[tuple[WorkerSpec, Worker]] = []
        self._lock = threading.Lock()

    def take(self, spec: WorkerSpec) -> Worker | None:
        with self._lock:
            position = next((at for at, (own, _) in enumerate(self._idle) if own == spec), None)
            return None if position is None else self._idle.pop(position)[1]

    def put(self, spec: WorkerSpec, worker: Worker) -> None:
        with self._lock:
            self._idle.append((spec, worker))
            oldest = self._idle.pop(0)[1] if len(self._idle) > _MOST_IDLE else None
        if oldest is not None:
            oldest.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()
