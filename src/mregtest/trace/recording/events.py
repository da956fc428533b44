"""The way by which every part of the tracer adds events to the running test's trace."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

from mregtest.trace.recording.callers import Callers
from mregtest.trace.recording.task_makers import Receiver, Tasks
from mregtest.worlds.axis_context import imports_under_way

if TYPE_CHECKING:  # Only a process that runs tests needs the encoder, which is slow to import.
    from mregtest.trace.recording.test_trace import TestTrace


class Origin(NamedTuple):
    """Who started a thread, or gave it the task that it is running."""

    trace: TestTrace  # That of the test which was running.
    is_package: bool


class _ThreadState(threading.local):
    """What the tracer knows about one thread."""

    is_main = False  # It is the one in which tests run.
    is_paused = False
    was_paused = False  # Before the collection that it is making.
    origin: Origin | None = None
    results = 0  # How many calls into the package have given a result.


class Events:
    """Decides whether what this thread does just now belongs in a trace."""

    def __init__(self, callers: Callers) -> None:
        self.trace: TestTrace | None = None  # None between tests.
        self.callers = callers
        self.tasks = Tasks(callers)
        self.thread = _ThreadState()
        self.thread.is_main = True
        gc.callbacks.append(self._on_collection)

    def _on_collection(self, phase: str, info: object) -> None:
        # Finalisers and callbacks run whenever the collector happens to.
        thread = self.thread
        if phase == "start":
            thread.was_paused, thread.is_paused = thread.is_paused, True
        else:
            gc.callbacks.append(self._after_collection)  # So it is called after the test's own.

    def _after_collection(self, phase: str, info: object) -> None:
        gc.callbacks.remove(self._after_collection)
        self.thread.is_paused = self.thread.was_paused

    def active_trace(self) -> TestTrace | None:
        """Return the trace that this thread's events go to, if there is one.

        A thread that is older than the test has no fixed place in it, and is not traced.
        """
        trace, thread = self.trace, self.thread
        if trace is None or thread.is_paused or not trace.is_open:
            return None
        if thread.is_main or (thread.origin is not None and thread.origin.trace is trace):
            return trace
        return None

    def is_package(self, frame: FrameType | None) -> bool:
        """Return True if the code under audit is behind this frame, directly or by a library."""
        return self._is_package(self.callers.nearest(frame))

    def receiver(self, frame: FrameType | None) -> Receiver:
        """Return who gets a result that goes to this frame."""
        caller = self.callers.nearest(frame)
        if self._is_package(caller):
            return "package"
        is_importing = caller is not None and caller.f_globals.get("__name__") in imports_under_way
        if is_importing and self.trace is not None and self.trace.encoder.shared.is_narrow:
            return "import"
        return self.tasks.receiver(frame) or "test"

    def is_output(self, frame: FrameType | None) -> bool:
        """Return True if the code under audit is behind this frame, and is not just logging."""
        caller = self.callers.nearest(frame)
        return self._is_package(caller) and not self.callers.is_logging_or_importing(frame, caller)

    def _is_package(self, caller: FrameType | None) -> bool:
        if caller is not None:
            return self.callers.is_audited(caller)
        origin = self.thread.origin
        return origin is not None and origin.is_package

    def add(
        self, trace: TestTrace, name: str, key: str, value: object, *, ordered: bool = True
    ) -> None:
        """Add the event `{key: value}`. One from another thread is never in order.

        This thread is paused meanwhile, since encoding may call the code under audit.
        """
        thread = self.thread
        was_paused, thread.is_paused = thread.is_paused, True
        ordered &= thread.is_main
        try:
            if not (ordered and trace.add_if_short(name, key, value)):
                trace.add_call(name, key, value, ordered=ordered)
        finally:
            thread.is_paused = was_paused

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave what this thread does meanwhile out of the trace."""
        thread = self.thread
        was_paused, thread.is_paused = thread.is_paused, True
        try:
            yield
        finally:
            thread.is_paused = was_paused
