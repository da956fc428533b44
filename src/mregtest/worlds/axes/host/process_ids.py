"""The process ids of a world, and their translation back for the calls that take one."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from mregtest.interpreter import real
from mregtest.interpreter.patching import Function, after_import, replace, wrap
from mregtest.worlds.axis_context import AxisContext

# Linux allows 2**22 pids and other systems use fewer, so a world's never name another process.
_FIRST_PID = 5_000_000

# These packages pass pids between processes, or use them in names that the whole machine shares.
_NEED_REAL_PIDS = frozenset(
    {
        *("asyncio", "concurrent", "multiprocessing", "subprocess", "tempfile"),
        *("billiard", "coverage", "distributed", "execnet", "joblib", "loky", "psutil"),
    }
)
# The functions of `os` whose first argument is a pid.
_TAKE_A_PID = (
    *("getpgid", "getsid", "kill", "killpg", "pidfd_open", "setpgid"),
    *("sched_getparam", "sched_getscheduler", "sched_setaffinity", "sched_setparam"),
    "sched_setscheduler",
)


class ProcessIds:
    """Makes `os.getpid` and `os.getppid` depend only on the world and the process's lineage."""

    def __init__(self, context: AxisContext) -> None:
        self._context = context
        # Each pid that the user's code was given, with the function that returns the real one.
        self._given: dict[int, Callable[[], int]] = {}
        replace(os, "getpid", self._pid_function(lambda: context.lineage, real.getpid))
        replace(os, "getppid", self._pid_function(self._parent_lineage, real.getppid))
        for name in _TAKE_A_PID:
            wrap(os, name, self._with_real_pid)
        for name in ("getpriority", "setpriority"):
            wrap(os, name, partial(self._with_real_pid, position=1))
        after_import("resource", lambda resource: wrap(resource, "prlimit", self._with_real_pid))
        after_import("psutil", self._patch_psutil)

    def forked(self, *, by_user: bool) -> None:
        # The pid that named this process before the fork now names its parent.
        if by_user:
            own = [pid for pid, get_real in self._given.items() if get_real is real.getpid]
            self._given = dict.fromkeys(own, real.getppid)

    def real_pid(self, pid: Any) -> Any:
        """Return the real pid behind one of the world's, and any other value as it is."""
        if isinstance(pid, int) and pid in self._given:
            return self._given[pid]()
        return pid

    def _parent_lineage(self) -> str | None:
        lineage = self._context.lineage
        return lineage.rpartition("/")[0] if lineage else None

    def _pid_function(
        self, get_lineage: Callable[[], str | None], get_real: Callable[[], int]
    ) -> Function:
        def getpid() -> int:
            package = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
            draw = None if package in _NEED_REAL_PIDS else self._context.consult("host")
            if draw is None:
                return get_real()
            pid = _FIRST_PID + draw.part("process id").number("pid", get_lineage()) % _FIRST_PID
            self._given[pid] = get_real
            return pid

        return getpid

    def _with_real_pid(self, original: Function, position: int = 0) -> Function:
        """Wrap a function that takes a pid, at `position` or by name, so it gets the real one."""

        def translated(*args: Any, **kwargs: Any) -> Any:
            arguments = list(args)
            if len(arguments) > position:
                arguments[position] = self.real_pid(arguments[position])
            if "pid" in kwargs:
                kwargs["pid"] = self.real_pid(kwargs["pid"])
            return original(*arguments, **kwargs)

        return translated

    def _patch_psutil(self, psutil: Any) -> None:
        wrap(psutil.Process, "__init__", partial(self._with_real_pid, position=1))
        wrap(psutil, "pid_exists", self._with_real_pid)
