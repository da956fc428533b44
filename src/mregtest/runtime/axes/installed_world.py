"""Putting a process into a world."""

import itertools
import os
import random
from contextlib import AbstractContextManager
from typing import Literal

from mregtest._scenario import Clock
from mregtest.model.world import Draw, World
from mregtest.runtime import real
from mregtest.runtime.axes import dir_order, locale
from mregtest.runtime.axes.address import Heap
from mregtest.runtime.axes.clock.run_clock import LiveClock, VirtualClock
from mregtest.runtime.axes.clock.virtual_time import VirtualTime
from mregtest.runtime.axes.context import AxisContext, Observer
from mregtest.runtime.axes.entropy import Entropy
from mregtest.runtime.axes.host import Host
from mregtest.runtime.axes.path import TemporaryNames
from mregtest.runtime.axes.schedule.threads import Schedule

Role = Literal["scenario", "command", "child"]

# Control runs draw from a world seed of their own, so that they repeat none of the user's runs.
_CONTROL_SEED = -1


def install(world: World, *, role: Role, lineage: str = "") -> "InstalledWorld":
    """Call it once in a process, before any of the user's code is loaded."""
    return InstalledWorld(world, role, lineage)


class InstalledWorld:
    def __init__(self, world: World, role: Role, lineage: str) -> None:
        self._world = world
        self._context = context = AxisContext(world, lineage)
        draws = context.draws
        self._children = itertools.count()
        self._forking_self = False
        self._lineage_of_fork = lineage

        if draws["locale"] and role == "scenario":
            locale.switch()
        if draws["dir-order"]:
            dir_order.install(context)
        self._time = None
        if draws["clock"]:
            pinned = "clock" in world.pinned
            self._time = VirtualTime(context, pinned=pinned, really_waits=role == "child")
        timeline = self._time.timeline if self._time else None
        self._live_clock = LiveClock()
        self.clock: Clock = VirtualClock(timeline) if timeline else self._live_clock
        self._entropy = Entropy(context) if draws["entropy"] else None
        self._names = TemporaryNames(context, pinned="path" in world.pinned)
        self._host = Host(context, draws["host"]) if draws["host"] else None
        self._schedule = Schedule(context, timeline)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

        self._heap = Heap()
        self._address = None if not draws["address"] or draws["address"].plain else draws["address"]
        if self._address:
            self._heap.shift(self._address)
            self._heap.stir(self._address, lineage)

    @property
    def touched(self) -> set[str]:
        """The axes whose interceptors were consulted since `begin`."""
        if self._entropy:
            self._entropy.note_use()
        return self._context.touched

    def loaded(self) -> None:
        """A global generator that the user has seeded by now is left alone from here on."""
        if self._entropy:
            self._entropy.loaded()

    def stop_watching_entropy(self) -> None:
        """Reading a global generator's state around each call costs as much as a small test."""
        if self._entropy:
            self._entropy.stop_watching()

    def begin(self, name: str) -> None:
        """Start a call. What it sees depends on the world and on `name` alone."""
        self._context.call = name
        self._children = itertools.count()
        self._live_clock.begin()
        for axis in (self._time, self._entropy, self._names, self._schedule):
            if axis:
                axis.begin()
        self._context.touched.clear()
        if self._address:
            self._heap.stir(self._address, name)

    def shake(self, n: int) -> None:
        """From now on, lay out the heap and order the threads in the n-th other way."""
        index = abs(n) + 1
        self._address = Draw("address", _CONTROL_SEED, index)
        self._heap.stir(self._address)
        if self._world.varies("schedule"):
            self._schedule.follow(Draw("schedule", _CONTROL_SEED, index))

    def observe(self, observer: Observer) -> None:
        """Call `observer(axis)` inside each interceptor. True asks for the plain world's value.

        The first observer must be set before the user's code is loaded.
        """
        if self._entropy and self._context.observer is None:
            self._entropy.intercept()
        self._context.observer = observer

    def fork(self) -> int:
        """Fork a child that goes on in exactly this world, as if it were this process."""
        if real.fork is None:
            raise OSError("this system cannot fork")
        state = random.getstate()
        self._forking_self = True
        try:
            pid: int = real.fork()
        finally:
            self._forking_self = False
        if pid == 0:
            random.setstate(state)
        return pid

    def next_lineage(self) -> str:
        """The lineage of the next process that the user's code starts."""
        step = Draw("lineage", 0, 0).bytes(self._context.call, next(self._children), size=6)
        return f"{self._context.lineage}/{step.hex()}"

    def without_world(self) -> AbstractContextManager[None]:
        """Inside it this thread, and any thread that it starts, sees the real machine."""
        return self._context.without_world()

    def _before_fork(self) -> None:
        if not self._forking_self:
            self._lineage_of_fork = self.next_lineage()

    def _after_fork(self) -> None:
        if self._time:
            self._time.timeline.forked(really_waits=not self._forking_self)
        if self._forking_self:
            return
        self._context.lineage = self._lineage_of_fork
        self._children = itertools.count()
        self._names.begin()
        for axis in (self._entropy, self._host):
            if axis:
                axis.forked()
