"""Puts a process into a world, and tells the axes what happens in the process from then on."""

import itertools
import os
import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

from mregtest._scenario import Clock
from mregtest.interpreter import real
from mregtest.interpreter.patching import Function, after_import, wrap
from mregtest.worlds.axes.host.umask import intercept_new_files
from mregtest.worlds.axes.schedule.threads import Schedule
from mregtest.worlds.axis_context import AxisContext, Observer, Role
from mregtest.worlds.native import Field
from mregtest.worlds.registry import DEFINITIONS, install_axes
from mregtest.worlds.world import Draw, World

# Control runs draw from a world seed of their own, so that they repeat none of the user's runs.
_CONTROL_SEED = -1


def install(
    world: World, *, role: Role, lineage: str = "", worker_dir: str = ""
) -> "InstalledWorld":
    """Put this process into `world`. Call it once, before any of the user's code is loaded."""
    return InstalledWorld(AxisContext(world, role, lineage, worker_dir))


class InstalledWorld:
    """The world that this process is in. It passes each event of the process on to the axes."""

    def __init__(self, context: AxisContext) -> None:
        self._context = context
        self.native = context.native
        if self.native.is_loaded:
            after_import("ctypes", _look_up_in_preloaded_library)
        self._children = itertools.count()
        self._is_own_fork = False
        self._lineage_of_fork = context.lineage
        self._axes = install_axes(DEFINITIONS, context)
        self.clock: Clock = context.run_clock
        self.schedule = cast(Schedule, self._axes["schedule"])
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    @property
    def touched(self) -> set[str]:
        """The axes that have been used since `begin`."""
        for axis in self._axes.values():
            axis.note_use()
        self._context.touched.update(self.native.axes(Field.TOUCHED))
        return self._context.touched

    def loaded(self) -> None:
        """Note that the user's imports are done. A global generator that they seeded stays so."""
        for axis in self._axes.values():
            axis.loaded()

    def stop_watching(self) -> None:
        """Stop finding the uses of an axis that no patch reports, as of a global generator.

        Reading a generator's state around each call costs as much as a small test.
        """
        for axis in self._axes.values():
            axis.stop_watching()

    def begin(self, name: str) -> None:
        """Start a call. What it sees depends on the world and on `name` alone."""
        self._context.call = name
        self.native.begin(name)
        self._children = itertools.count()
        for axis in self._axes.values():
            axis.begin()
        self._context.touched.clear()

    def shake(self, n: int) -> None:
        """From now on, lay out the heap and order the threads in the n-th other way."""
        for name, axis in self._axes.items():
            axis.shake(Draw(name, _CONTROL_SEED, abs(n) + 1))

    def observe(self, observer: Observer) -> None:
        """Call `observer(axis)` at each use of an axis. True asks for the plain world's value.

        The first observer must be set before the user's code is loaded.
        """
        if self._context.observer is None:
            for axis in self._axes.values():
                axis.intercept()
        self._context.observer = observer

    def fork(self) -> int:
        """Fork a child that goes on in exactly this world, as if it were this process."""
        if real.fork is None:
            raise OSError("this system cannot fork")
        # Python seeds `random` anew in the child of every fork.
        state = random.getstate()
        self._is_own_fork = True
        try:
            pid: int = real.fork()
        finally:
            self._is_own_fork = False
        if pid == 0:
            random.setstate(state)
        return pid

    def next_lineage(self) -> str:
        """Return the lineage of the next process that the user's code starts."""
        step = Draw("lineage", 0, 0).bytes(self._context.call, next(self._children), size=6)
        return f"{self._context.lineage}/{step.hex()}"

    def watch_sql(self, listener: Callable[[str], None]) -> None:
        self._context.on_sql = listener

    def watch_unvaried(self, listener: Callable[[str], None]) -> None:
        self._context.note_unvaried = listener

    def is_exempt(self) -> bool:
        """Return True if this thread is doing mregtest's own work."""
        return self._context.is_exempt()

    def observe_new_files(self, observer: Observer) -> None:
        """Like `observe`, where the uses of `host` include each file that is made."""
        self._context.observer = observer
        intercept_new_files(self._context)

    def without_world(self) -> AbstractContextManager[None]:
        """Let this thread, and any thread that it starts, see the real machine inside the block."""
        return self._context.without_world()

    def _before_fork(self) -> None:
        if not self._is_own_fork:
            self._lineage_of_fork = self.next_lineage()

    def _after_fork(self) -> None:
        by_user = not self._is_own_fork
        if by_user:
            self._context.lineage = self._lineage_of_fork
            self._children = itertools.count()
            self.native.sets_clock = False
        else:
            self.native.begin("")
        for axis in self._axes.values():
            axis.forked(by_user=by_user)


def _look_up_in_preloaded_library(ctypes: Any) -> None:
    """Make `CDLL("libc.so.6")` give the functions that a linked program would call."""
    program = ctypes.CDLL(None)

    def wrap_lookup(usual: Function) -> Function:
        def lookup(library: Any, name: Any) -> Any:
            function = usual(library, name)
            if os.path.basename(str(library._name)).startswith("libc."):
                function = library._FuncPtr((name, program))
                function.__name__ = name
            return function

        return lookup

    wrap(ctypes.CDLL, "__getitem__", wrap_lookup)
