"""Puts the sleeps and timeouts of the standard library on the timeline."""

import operator
import threading
import time
from _thread import TIMEOUT_MAX, get_ident
from collections import deque
from contextlib import nullcontext, suppress
from types import SimpleNamespace
from typing import Any

from mregtest.interpreter import cpython_names, real
from mregtest.interpreter.patching import Function, after_import, assign, replace, wrap
from mregtest.worlds.axes.clock.descriptor_waits import DescriptorWaits
from mregtest.worlds.axes.clock.timeline import Timeline, Wakeup, microseconds
from mregtest.worlds.axis_context import AxisContext


class _Notification(Wakeup):
    """A wakeup that takes the place of the lock that `Condition.notify` releases."""

    given = False

    def release(self) -> None:
        self.given = True
        self.signal()

    def was_given(self) -> bool:
        return self.given


class Waits:
    """The patches for `time.sleep` and for the waits of threads, queues and subprocesses."""

    def __init__(self, context: AxisContext, timeline: Timeline) -> None:
        self._context = context
        self._timeline = timeline

    def install(self) -> None:
        replace(time, "sleep", self._sleep)
        wrap(threading.Condition, "wait", self._wrap_condition_wait)
        wrap(threading.Thread, "join", self._wrap_join)
        assign(threading, "_time", self._steady)
        after_import("queue", self._patch_queue)
        DescriptorWaits(self._timeline, self._is_virtual).install()
        after_import("subprocess", self._patch_subprocess)
        for name in ("concurrent.futures._base", "multiprocessing.connection"):
            after_import(name, self._use_steady_clock)

    def _steady(self) -> float:
        """Return the time from which the standard library works out what is left of a timeout.

        It has no tick, which would shorten the timeout and make `run.clock` differ by world.
        """
        return real.monotonic() if self._context.is_exempt() else self._timeline.steady()

    def _use_steady_clock(self, module: Any) -> None:
        assign(module, "time", SimpleNamespace(**{**vars(time), "monotonic": self._steady}))

    def _is_virtual(self, timeout: Any) -> bool:
        """Return True if a wait with this timeout belongs on the timeline.

        Polls and bad timeouts are left to the original function, which knows how to answer them.
        """
        if self._context.is_exempt() or self._timeline.is_waiting():
            return False
        if timeout is None:
            return True
        if not isinstance(timeout, int | float):
            return False
        if timeout <= 0:
            self._timeline.note_poll()
        return 0 < timeout <= TIMEOUT_MAX

    def _sleep(self, seconds: Any, /) -> None:
        if hasattr(seconds, "__index__"):
            seconds = operator.index(seconds)
        if seconds is not None and self._is_virtual(seconds):
            self._timeline.sleep(seconds)
        else:
            real.sleep(seconds)

    def _wrap_condition_wait(self, original: Function) -> Function:
        native_lock = cpython_names.lookup("threading:_allocate_lock")

        def wait(condition: Any, timeout: float | None = None) -> Any:
            # gevent and eventlet swap the lock for one that yields to their own scheduler.
            is_swapped = vars(threading)["_allocate_lock"] is not native_lock
            if is_swapped or not self._is_virtual(timeout) or not condition._is_owned():
                return original(condition, timeout)
            notification = _Notification()
            condition._waiters.append(notification)
            state = condition._release_save()
            try:
                return self._timeline.wait(timeout, notification.was_given, notification)
            finally:
                try:
                    # Only this way of taking the lock lets another thread run meanwhile.
                    with condition._lock if self._timeline.turns else nullcontext():
                        pass
                finally:
                    condition._acquire_restore(state)
                if not notification.given and notification in condition._waiters:
                    condition._waiters.remove(notification)

        return wait

    def _wrap_join(self, original: Function) -> Function:
        def join(thread: threading.Thread, timeout: float | None = None) -> None:
            tracked = self._timeline.find(thread.is_alive)
            # Joining oneself or a thread that has not started is an error for the original.
            is_joinable = thread.ident not in (None, get_ident())
            if tracked is None or not is_joinable or not self._is_virtual(timeout):
                original(thread, timeout)
                return
            wakeup = Wakeup()
            tracked.joiners.append(wakeup)
            try:
                if self._timeline.wait(timeout, lambda: tracked.finished, wakeup):
                    turns = self._timeline.turns
                    with turns.keeping_turn() if turns else nullcontext():
                        original(thread)
            finally:
                tracked.joiners.remove(wakeup)

        return join

    def _patch_queue(self, queue: Any) -> None:
        timeline, is_virtual = self._timeline, self._is_virtual
        native: Any = queue.SimpleQueue

        def getters(simple: Any) -> Any:
            """Return the notifications of the threads that wait for an item of this queue."""
            return vars(simple).get("_getters") or vars(simple).setdefault("_getters", deque())

        def wake_one(simple: Any) -> None:
            with suppress(IndexError):
                getters(simple).popleft().release()

        class SimpleQueue(native):  # type: ignore[misc]
            """A queue whose `get` waits on the timeline, so that pool workers count as idle."""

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
                    notification = _Notification()
                    getters(self).append(notification)
                    try:
                        if native.empty(self):
                            timeline.wait(left, notification.was_given, notification)
                    finally:
                        with suppress(ValueError, IndexError):
                            getters(self).remove(notification)

        assign(queue, "SimpleQueue", SimpleQueue)
        assign(queue, "time", self._steady)

    def _patch_subprocess(self, subprocess: Any) -> None:
        def wrap_method(original: Function) -> Function:
            # The number of polls depends on the machine, so only a timeout may move the clock.
            def method(*args: Any, **kwargs: Any) -> Any:
                try:
                    with self._context.without_world():
                        return original(*args, **kwargs)
                except subprocess.TimeoutExpired as expired:
                    if not self._context.is_exempt():
                        self._timeline.advance(microseconds(max(expired.timeout, 0)))
                    raise

            return method

        wrap(subprocess.Popen, "wait", wrap_method)
        wrap(subprocess.Popen, "communicate", wrap_method)
