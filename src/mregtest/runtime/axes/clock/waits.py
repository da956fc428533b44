"""Sleeps and timeouts of the standard library, put on the timeline."""

import operator
import threading
import time
from _thread import TIMEOUT_MAX, get_ident
from collections import deque
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from mregtest.runtime import real
from mregtest.runtime.axes.clock.selecting import Selecting
from mregtest.runtime.axes.clock.timeline import Bell, Timeline, microseconds
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.patching import Function, after_import, replace, wrap


class _Notice(Bell):
    """Takes the place of the lock that `Condition.notify` releases."""

    given = False

    def release(self) -> None:
        self.given = True
        self.ring()

    def was_given(self) -> bool:
        return self.given


class Waits:
    def __init__(self, context: AxisContext, timeline: Timeline) -> None:
        self._context = context
        self._timeline = timeline
        replace(time, "sleep", self._sleep)
        wrap(threading.Condition, "wait", self._condition_wait)
        wrap(threading.Thread, "join", self._join)
        vars(threading)["_time"] = self._steady
        after_import("queue", self._patch_queue)
        Selecting(timeline, self._is_virtual)
        after_import("subprocess", self._patch_subprocess)
        for name in ("concurrent.futures._base", "multiprocessing.connection"):
            after_import(name, self._use_steady_clock)

    def _steady(self) -> float:
        # A tick between two reads would shorten a timeout, and run.clock would differ by world.
        return real.monotonic() if self._context.is_outside() else self._timeline.steady()

    def _use_steady_clock(self, module: Any) -> None:
        module.time = SimpleNamespace(**{**vars(time), "monotonic": self._steady})

    def _is_virtual(self, timeout: Any) -> bool:
        """Polls and bad timeouts are left to the original, which knows how to answer them."""
        if self._context.is_outside() or self._timeline.is_waiting():
            return False
        if timeout is None:
            return True
        if not isinstance(timeout, int | float):
            return False
        if timeout <= 0:
            self._timeline.polled()
        return 0 < timeout <= TIMEOUT_MAX

    def _sleep(self, seconds: Any, /) -> None:
        if hasattr(seconds, "__index__"):
            seconds = operator.index(seconds)
        if seconds is not None and self._is_virtual(seconds):
            self._timeline.sleep(seconds)
        else:
            real.sleep(seconds)

    def _condition_wait(self, original: Function) -> Function:
        native_lock = vars(threading)["_allocate_lock"]

        def wait(condition: Any, timeout: float | None = None) -> Any:
            # gevent and eventlet swap the lock for one that yields to their own scheduler.
            green = vars(threading)["_allocate_lock"] is not native_lock
            if green or not self._is_virtual(timeout) or not condition._is_owned():
                return original(condition, timeout)
            notice = _Notice()
            condition._waiters.append(notice)
            state = condition._release_save()
            try:
                return self._timeline.wait(timeout, notice.was_given, notice)
            finally:
                condition._acquire_restore(state)
                if not notice.given and notice in condition._waiters:
                    condition._waiters.remove(notice)

        return wait

    def _join(self, original: Function) -> Function:
        def join(thread: threading.Thread, timeout: float | None = None) -> None:
            runner = self._timeline.find(thread.is_alive)
            ordinary = thread.ident not in (None, get_ident())
            if runner is None or not ordinary or not self._is_virtual(timeout):
                original(thread, timeout)
                return
            bell = Bell()
            runner.joiners.append(bell)
            try:
                if self._timeline.wait(timeout, lambda: runner.finished, bell):
                    original(thread)
            finally:
                runner.joiners.remove(bell)

        return join

    def _patch_queue(self, queue: Any) -> None:
        timeline, is_virtual = self._timeline, self._is_virtual
        native: Any = queue.SimpleQueue

        def getters(simple: Any) -> Any:
            return vars(simple).get("_getters") or vars(simple).setdefault("_getters", deque())

        def wake_one(simple: Any) -> None:
            with suppress(IndexError):
                getters(simple).popleft().release()

        class SimpleQueue(native):  # type: ignore[misc]
            """Idle pool workers wait here, and the original would hide that they are idle."""

            __module__, __qualname__ = "queue", "SimpleQueue"

            def put(self, item: Any, block: bool = True, timeout: Any = None) -> None:
                native.put(self, item)
                wake_one(self)

            def put_nowait(self, item: Any) -> None:
                SimpleQueue.put(self, item)

            def get(self, block: bool = True, timeout: Any = None) -> Any:
                if not block or not is_virtual(timeout):
                    return native.get(self, block, timeout)
                deadline = None if timeout is None else timeline.steady() + timeout
                while True:
                    with suppress(queue.Empty):
                        return native.get_nowait(self)
                    left = None if deadline is None else deadline - timeline.steady()
                    if left is not None and left <= 0:
                        raise queue.Empty
                    notice = _Notice()
                    getters(self).append(notice)
                    try:
                        if native.empty(self):
                            timeline.wait(left, notice.was_given, notice)
                    finally:
                        with suppress(ValueError, IndexError):
                            getters(self).remove(notice)

        queue.SimpleQueue = SimpleQueue
        queue.time = self._steady

    def _patch_subprocess(self, subprocess: Any) -> None:
        def really_waiting(original: Function) -> Function:
            # How often it polls depends on the machine, so only a timeout may move the clock.
            def method(*args: Any, **kwargs: Any) -> Any:
                try:
                    with self._context.without_world():
                        return original(*args, **kwargs)
                except subprocess.TimeoutExpired as expired:
                    if not self._context.is_outside():
                        self._timeline.advance(microseconds(max(expired.timeout, 0)))
                    raise

            return method

        wrap(subprocess.Popen, "wait", really_waiting)
        wrap(subprocess.Popen, "communicate", really_waiting)
