"""Puts the clocks of the `time` module, and all that is built on them, on the timeline."""

import os
import sys
import time
from types import FrameType
from typing import Any

from mregtest.interpreter import real
from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.interpreter.pytest_names import TIMING_MODULE
from mregtest.worlds.axes.clock import event_loop, wall
from mregtest.worlds.axes.clock.external_events import ExternalEvents
from mregtest.worlds.axes.clock.file_times import FileTimes
from mregtest.worlds.axes.clock.readings import ClockSettings, Readings
from mregtest.worlds.axes.clock.timeline import SECOND, Timeline
from mregtest.worlds.axes.clock.waits import Waits
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisHooks
from mregtest.worlds.world import Draw

_CPU_CLOCKS = ("CLOCK_PROCESS_CPUTIME_ID", "CLOCK_THREAD_CPUTIME_ID")
_MONOTONIC_CLOCKS = ("CLOCK_MONOTONIC", "CLOCK_MONOTONIC_RAW", "CLOCK_BOOTTIME", "CLOCK_UPTIME_RAW")
# These modules time every test and every garbage collection. Their reads must not move the clock.
_TIMING_MODULES = frozenset({TIMING_MODULE, "hypothesis.internal.conjecture.junkdrawer"})
# `uuid` keeps the last time that it used in these, and never goes back behind it.
_UUID_TIMESTAMPS = ("_last_timestamp", "_last_timestamp_v6", "_last_timestamp_v7")


class VirtualTime(AxisHooks):
    """The clock axis in a process. Making one patches every clock, wait and file time."""

    def __init__(self, context: AxisContext, draw: Draw) -> None:
        self.timeline = timeline = Timeline(ExternalEvents(), really_waits=context.role == "child")
        self._readings = readings = Readings(context, timeline, draw)
        self._native = context.native
        timeline.after_move = self._set_native_clock
        wall.install(self._wall_ns)
        self._patch_time()
        Waits(context, timeline).install()
        self._files = FileTimes(context, readings)
        timeline.before_move = self._files.before_move
        after_import(
            "asyncio.base_events", lambda module: event_loop.patch(module, timeline, readings)
        )
        after_import("sched", _rebind_sched)
        after_import("timeit", _rebind_timeit)

    def begin(self) -> None:
        self.timeline.begin()
        self._readings.begin()
        self._files.begin()
        self._set_native_clock()
        if uuid := sys.modules.get("uuid"):
            for name in _UUID_TIMESTAMPS:
                if name in vars(uuid):
                    assign(uuid, name, None)

    def forked(self, *, by_user: bool) -> None:
        self.timeline.forked(really_waits=by_user)

    def _wall_ns(self) -> int:
        readings = self._readings
        if _is_timing_module(sys._getframe().f_back):
            return readings.peek().wall(readings.own) * 1000
        settings = readings.consult()
        if settings is None:
            return real.time_ns()
        now = settings.wall + readings.passed() + readings.tick(settings)
        self._native.set_clock(now + settings.tick)
        return now * 1000

    def _set_native_clock(self) -> None:
        self._native.set_clock(self._readings.peek().wall(self._readings.own))

    def _monotonic(self, settings: ClockSettings) -> int:
        return settings.monotonic + self._readings.passed() + self._readings.tick(settings)

    def _cpu(self, settings: ClockSettings) -> int:
        return settings.cpu + self._readings.tick(settings)

    def _patch_time(self) -> None:
        """Patch the clocks other than wall time, in their forms for seconds and nanoseconds."""
        by_function: dict[str, Function] = {
            **dict.fromkeys(("monotonic", "perf_counter"), self._monotonic),
            **dict.fromkeys(("process_time", "thread_time"), self._cpu),
        }
        by_constant: dict[str, Function] = {
            **dict.fromkeys(_MONOTONIC_CLOCKS, self._monotonic),
            **dict.fromkeys(_CPU_CLOCKS, self._cpu),
        }
        by_id = {
            getattr(time, name): kind for name, kind in by_constant.items() if hasattr(time, name)
        }
        for suffix, convert in (("", lambda us: us / SECOND), ("_ns", lambda us: us * 1000)):
            for name, kind in by_function.items():
                self._patch_clock(name + suffix, {None: kind}, convert)
            self._patch_clock("clock_gettime" + suffix, by_id, convert)
        wrap(os, "times", self._wrap_times)

    def _wrap_times(self, original: Function) -> Function:
        def times() -> Any:
            if (settings := self._readings.consult()) is None:
                return original()
            user, elapsed = self._cpu(settings) / SECOND, self._monotonic(settings) / SECOND
            return os.times_result((user, 0.0, 0.0, 0.0, elapsed))

        return times

    def _patch_clock(self, name: str, kinds: dict[Any, Function], convert: Function) -> None:
        """Patch a function of `time`. `kinds` maps its clock id, or None, to what reads it."""
        readings = self._readings

        def wrap_clock(original: Function) -> Function:
            def read(*clock_id: int) -> Any:
                kind = kinds.get(clock_id[0] if clock_id else None)
                if kind is not None and _is_timing_module(sys._getframe().f_back):
                    return convert(readings.own.monotonic + readings.passed())
                if kind is None or (settings := readings.consult()) is None:
                    return original(*clock_id)
                return convert(kind(settings))

            return read

        wrap(time, name, wrap_clock)


def _is_timing_module(caller: FrameType | None) -> bool:
    return caller is not None and caller.f_globals.get("__name__") in _TIMING_MODULES


def _rebind_sched(sched: Any) -> None:
    """Replace the default arguments, which hold the real functions if they were bound early."""
    assign(sched.scheduler.__init__, "__defaults__", (time.monotonic, time.sleep))


def _rebind_timeit(timeit: Any) -> None:
    assign(timeit, "default_timer", time.perf_counter)
