"""The real time limit that stands behind the step limit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_TICK_SECONDS = 0.1


@dataclass
class Watch:
    allowance: Callable[[], tuple[int, float]]  # The running step, and the seconds that it has.
    expire: Callable[[], None]
    pid: Callable[[], int | None]
    step: int | None = None
    spent: float = 0.0
    queued: float = 0.0  # When the step began.


def _seconds_queued(pid: int | None) -> float:
    """How long a process has waited for a processor, where the system says."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_bytes().split()[1]) / 1e9
    except (OSError, IndexError, ValueError):
        return 0.0


class Watchdog:
    """A run is not charged for time in which the machine was asleep, or busy with others."""

    def __init__(self) -> None:
        self._watches: dict[int, Watch] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        threading.Thread(target=self._patrol, name="mregtest-watchdog", daemon=True).start()

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        with self._lock:
            self._watches[id(watch)] = watch
        try:
            yield
        finally:
            with self._lock:
                del self._watches[id(watch)]

    def expire_all(self) -> None:
        with self._lock:
            for watch in self._watches.values():
                watch.expire()

    def stop(self) -> None:
        self._stopped.set()

    def _patrol(self) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            with self._lock:
                for watch in self._watches.values():
                    _tick(watch)


def _tick(watch: Watch) -> None:
    (step, seconds), queued = watch.allowance(), _seconds_queued(watch.pid())
    if step != watch.step:
        watch.step, watch.spent, watch.queued = step, 0.0, queued
        return
    watch.spent += _TICK_SECONDS
    if watch.spent - max(0.0, queued - watch.queued) > seconds:
        watch.expire()
