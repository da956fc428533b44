"""The two ways in which the controller learns what a worker is about to change.

On Linux the kernel holds the system calls of the worker and of all that it starts. Elsewhere each
Python process asks through files in the worker's folder, and other code is not seen.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from mregtest.engine.protection.guard import Guard
from mregtest.model.access import Access
from mregtest.runtime.effects import ALLOWED, QUESTIONS_FOLDER, REFUSED

if sys.platform == "linux":
    from mregtest.engine.protection.held_calls import HeldCalls

_T = TypeVar("_T")

_POLL_SECONDS = 0.002


class Monitor:
    """Answers for one worker, on a thread of its own, by the guard of the run that is under way."""

    def __init__(self, worker_dir: str, own_folders: tuple[str, ...]) -> None:
        self._questions = Path(worker_dir, QUESTIONS_FOLDER)
        self._lock = threading.Lock()
        self._guard: Guard
        self._closed = threading.Event()
        # A seccomp filter stays with the thread that installs it, and passes to the processes
        # that this thread starts. So one thread exists only to start the worker.
        self._starter = ThreadPoolExecutor(max_workers=1)
        self._held_calls = None
        if sys.platform == "linux":
            self._held_calls = self._starter.submit(HeldCalls.install, own_folders).result()
        if self._held_calls is None:
            self._questions.mkdir()
        self._thread = threading.Thread(target=self._serve, name="mregtest-monitor", daemon=True)

    @property
    def sees_all_programs(self) -> bool:
        return self._held_calls is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._starter.shutdown()
        self._closed.set()
        if self._held_calls is not None:
            self._held_calls.wake()
        if self._thread.ident is not None:
            self._thread.join()
        if self._held_calls is not None:
            self._held_calls.close()

    def start_process(self, start: Callable[[], _T]) -> _T:
        """Call `start`, which starts the worker, in such a way that the worker is monitored."""
        with self._starter:
            return self._starter.submit(start).result()

    def use(self, guard: Guard) -> None:
        """Answer by this guard from now on. Until the first is given, the worker waits."""
        with self._lock:
            self._guard = guard
            if self._held_calls is not None:
                self._held_calls.forget_changes()
        if self._thread.ident is None:
            self._thread.start()

    def _serve(self) -> None:
        while not self._closed.is_set():
            if self._held_calls is None:
                self._closed.wait(_POLL_SECONDS)
            else:
                self._held_calls.wait()
            with self._lock:
                if self._held_calls is None:
                    self._answer_questions(self._guard)
                else:
                    self._held_calls.answer(self._guard)

    def _answer_questions(self, guard: Guard) -> None:
        for question in self._questions.glob("*.json"):
            with suppress(OSError):  # Its process has been killed.
                allowed = guard.check(Access(*json.loads(question.read_bytes()))) is not None
                os.replace(question, question.with_suffix(ALLOWED if allowed else REFUSED))
