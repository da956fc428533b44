"""The machine's own functions, saved before the axes or the user's mocks can replace them."""

import _thread
import builtins
import os
import time
from functools import partial

# freezegun replaces these two functions in every module that holds them. A wrapper hides them.
monotonic = partial(time.monotonic)
monotonic_ns = partial(time.monotonic_ns)

sleep = time.sleep
access = os.access
fork = getattr(os, "fork", None)
getcwd = os.getcwd
getpid = os.getpid
getppid = os.getppid
listdir = os.listdir
lstat = os.lstat
open = builtins.open
readlink = os.readlink
stat = os.stat
urandom = os.urandom
acquire = _thread.LockType.acquire


class RLock(_thread.RLock):  # type: ignore[misc]
    """A reentrant lock that keeps its own methods when the scheduler replaces the built-in ones."""

    __enter__ = _thread.RLock.__enter__


FILE_CLOCK_LAG_NS = 10_000_000  # The kernel stamps files from a clock that lags by up to this.
_WALL_OFFSET_NS = time.time_ns() - time.monotonic_ns()


def time_ns() -> int:
    """Return the real wall time, worked out from the monotonic clock.

    time-machine changes `time.time_ns` in place, so a saved reference to it would not help.
    """
    return monotonic_ns() + _WALL_OFFSET_NS
