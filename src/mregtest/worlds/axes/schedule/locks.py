"""Makes a thread that must wait for a lock wait on the timeline, and so give up its turn.

The methods of the built-in lock types are replaced, once a second thread starts. That reaches
the locks that were made earlier, and code with one thread keeps the plain methods.
"""

import sys
import threading
from _thread import TIMEOUT_MAX, LockType, RLock
from collections.abc import Callable
from types import BuiltinMethodType, FrameType
from typing import Any

from mregtest.interpreter.patching import Function, assign, assign_to_builtin_type
from mregtest.worlds.axes.clock.timeline import Wait, Wakeup
from mregtest.worlds.axes.schedule.scheduler import Scheduler
from mregtest.worlds.axis_context import AxisContext

# A thread outside the scheduler may release the lock, and tells nobody.
_POLL_SECONDS = 0.02


def patch_locks(
    context: AxisContext, scheduler: Scheduler, before_acquire: Callable[[FrameType], None]
) -> None:
    """Patch both lock types. `before_acquire` gets the frame that is about to take a lock."""
    timeline = context.timeline
    assert timeline is not None

    def acquiring(native: Function, is_free: Callable[[Any], bool]) -> Function:
        def acquire(lock: Any, blocking: Any = True, timeout: Any = -1) -> Any:
            thread = scheduler.current()
            is_usual = timeout == -1 or (blocking and 0 < timeout <= TIMEOUT_MAX)
            if thread is None or not is_usual or context.is_exempt():
                return native(lock, blocking, timeout)
            before_acquire(sys._getframe(1))
            deadline = None if timeout == -1 else timeline.steady() + timeout
            while not native(lock, False):
                left = None if deadline is None else deadline - timeline.steady()
                if not blocking or (left is not None and left <= 0):
                    return False
                thread.lock = lock
                try:
                    _wait_until(lambda: is_free(lock), left)
                finally:
                    thread.lock = None
            scheduler.lock_holders[id(lock)] = thread
            return True

        return acquire

    def _wait_until(is_free: Callable[[], bool], seconds: float | None) -> None:
        wait = timeline.with_deadline(Wait(is_free, Wakeup()), seconds)
        timeline.run(wait, lambda most: wait.wakeup.wait(min(most or _POLL_SECONDS, _POLL_SECONDS)))

    kinds: dict[Any, Callable[[Any], bool]] = {
        LockType: lambda lock: not lock.locked(),
        # Before Python 3.14, only its text tells whether a reentrant lock is held.
        RLock: lambda lock: RLock.__repr__(lock).startswith("<unlocked"),
    }
    for kind, is_free in kinds.items():
        acquire = acquiring(kind.acquire, is_free)
        assign_to_builtin_type(kind, {"acquire": acquire, "__enter__": acquire})
    assign(threading.Condition, "acquire", property(_acquire_of, _set_acquire))


def _acquire_of(condition: Any) -> Any:
    """Return a condition's `acquire`, which may have been bound before the locks were patched."""
    bound = vars(condition)["acquire"]
    return condition._lock.acquire if type(bound) is BuiltinMethodType else bound


def _set_acquire(condition: Any, acquire: Any) -> None:
    vars(condition)["acquire"] = acquire
