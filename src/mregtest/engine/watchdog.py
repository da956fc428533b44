"""Enforces time limits, for code that hangs without taking the steps that the step limit counts."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mregtest.engine.worker_folder import WorkerStatus

_TICK_SECONDS = 0.1


@dataclass(eq=False)
class TimeLimit:
    """The time limit of one run. It starts anew with each call."""

    status: Callable[[], WorkerStatus]  # Its `seconds` are those that the running call may take.
    expire: Callable[[], None]
    _call: tuple[bool, int] | None = None
    _seconds_spent: float = 0.0
    _seconds_queued_before: float = 0.0

    def tick(self) -> None:
        """Charge the running call for one tick, and call `expire` if it is over its limit."""
        status = self.status()
        call, queued = (status.pid is not None, status.position), _seconds_queued(status.pid)
        if call != self._call:
            self._call, self._seconds_spent, self._seconds_queued_before = call, 0.0, queued
            return
        self._seconds_spent += _TICK_SECONDS
        if self._seconds_spent - max(0.0, queued - self._seconds_queued_before) > status.seconds:
            self.expire()


class Watchdog:
    """A thread that checks the time limit of every run.

    It counts its own ticks and not the clock, so a run is not charged while the machine sleeps.
    Nor is it charged while it waits for a processor, so a busy machine causes no timeout.
    """

    def __init__(self) -> None:
        self._limits: set[TimeLimit] = set()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="mregtest-watchdog", daemon=True).start()

    @contextmanager
    def enforcing(self, limit: TimeLimit) -> Iterator[None]:
        with self._lock:
            self._limits.add(limit)
        try:
            yield
        finally:
            with self._lock:
                self._limits.remove(limit)

    def expire_all(self) -> None:
        with self._lock:
            for limit in self._limits:
                limit.expire()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            with self._lock:
                for limit in self._limits:
                    limit.tick()


def _seconds_queued(pid: int | None) -> float:
    """Return how long a process has waited for a processor. Only Linux tells."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_bytes().split()[1]) / 1e9
    except (OSError, IndexError, ValueError):
        return 0.0
