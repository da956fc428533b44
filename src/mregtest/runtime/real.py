"""The machine's own functions, out of reach of the world and of users' mocks."""

import builtins
import os
import time
from functools import partial

# freezegun swaps every module attribute that *is* one of these, so they are kept in a wrapper.
monotonic = partial(time.monotonic)
monotonic_ns = partial(time.monotonic_ns)

sleep = time.sleep
fork = getattr(os, "fork", None)
getcwd = os.getcwd
getpid = os.getpid
getppid = os.getppid
listdir = os.listdir
open = builtins.open
stat = os.stat
urandom = os.urandom

_WALL_OFFSET_NS = time.time_ns() - time.monotonic_ns()


def time_ns() -> int:
    """Wall time. `time.time_ns` is patched in place, so a reference to it would not help."""
    return monotonic_ns() + _WALL_OFFSET_NS
