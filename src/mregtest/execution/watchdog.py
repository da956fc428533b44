"""The real time limit that stands behind the step limit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_TICK_SECONDS = 0.1


@dataclass
class Watch:
    allowance: Callable[[], tuple[int, float]]  # The running step, and the seconds that it has.
    expire: Callable[[], None]
    step: int | None = None
    spent: float = 0.0


class Watchdog:
    """Counts its own ticks, so time in which the machine was asleep is not charged to a run."""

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
                    step, seconds = watch.allowance()
                    watch.spent = watch.spent + _TICK_SECONDS if step == watch.step else 0.0
                    watch.step = step
                    if watch.spent > seconds:
                        watch.expire()
