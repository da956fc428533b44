"""Putting the clocks of the `time` module, and all that is built on them, on the timeline."""

import os
import sys
import time
from types import FrameType
from typing import Any

from mregtest.runtime import real
from mregtest.runtime.axes.clock import event_loop, wall
from mregtest.runtime.axes.clock.file_times import FileTimes
from mregtest.runtime.axes.clock.readings import Pace, Readings
from mregtest.runtime.axes.clock.timeline import SECOND, Timeline
from mregtest.runtime.axes.clock.waits import Waits
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.patching import Function, after_import, wrap

_CPU_CLOCKS = ("CLOCK_PROCESS_CPUTIME_ID", "CLOCK_THREAD_CPUTIME_ID")
_MONOTONIC_CLOCKS = ("CLOCK_MONOTONIC", "CLOCK_MONOTONIC_RAW", "CLOCK_BOOTTIME", "CLOCK_UPTIME_RAW")
# These time every test and every garbage collection. Their reads must not move the clock.
_BYSTANDERS = frozenset({"_pytest.timing", "hypothesis.internal.conjecture.junkdrawer"})
# uuid never goes back behind the last time that it used.
_UUID_MEMORY = ("_last_timestamp", "_last_timestamp_v6", "_last_timestamp_v7")


class VirtualTime:
    def __init__(self, context: AxisContext, *, pinned: bool, really_waits: bool) -> None:
        self.timeline = timeline = Timeline(really_waits=really_waits)
        self._readings = readings = Readings(context, timeline, pinned=pinned)
        wall.install(self._wall_ns)
        self._patch_time()
        Waits(context, timeline)
        self._files = FileTimes(context, readings)
        timeline.before_move = self._files.before_move
        after_import("asyncio.base_events", lambda m: event_loop.patch(m, timeline, readings))
        after_import("sched", _rebind_sched)
        after_import("timeit", _rebind_timeit)

    def begin(self) -> None:
        self.timeline.begin()
        self._readings.begin()
        self._files.begin()
        if uuid := sys.modules.get("uuid"):
            vars(uuid).update({name: None for name in _UUID_MEMORY if name in vars(uuid)})

    def _wall_ns(self) -> int:
        readings = self._readings
        if _is_bystander(sys._getframe().f_back):
            return readings.peek().wall(readings.own) * 1000
        pace = readings.consult()
        if pace is None:
            return real.time_ns()
        return (pace.wall + readings.passed() + readings.tick(pace)) * 1000

    def _monotonic(self, pace: Pace) -> int:
        return pace.monotonic + self._readings.passed() + self._readings.tick(pace)

    def _cpu(self, pace: Pace) -> int:
        return pace.cpu + self._readings.tick(pace)

    def _patch_time(self) -> None:
        kinds: dict[str, Function] = {
            **dict.fromkeys(("monotonic", "perf_counter"), self._monotonic),
            **dict.fromkeys(("process_time", "thread_time"), self._cpu),
            **dict.fromkeys(_MONOTONIC_CLOCKS, self._monotonic),
            **dict.fromkeys(_CPU_CLOCKS, self._cpu),
        }
        by_id = {getattr(time, n): kinds[n] for n in kinds if n.isupper() and hasattr(time, n)}
        for suffix, convert in (("", lambda us: us / SECOND), ("_ns", lambda us: us * 1000)):
            for name in filter(str.islower, kinds):
                self._patch_clock(name + suffix, {None: kinds[name]}, convert)
            self._patch_clock("clock_gettime" + suffix, by_id, convert)
        wrap(os, "times", self._process_times)

    def _process_times(self, original: Function) -> Function:
        def times() -> Any:
            if (pace := self._readings.consult()) is None:
                return original()
            user, elapsed = self._cpu(pace) / SECOND, self._monotonic(pace) / SECOND
            return os.times_result((user, 0.0, 0.0, 0.0, elapsed))

        return times

    def _patch_clock(self, name: str, kinds: dict[Any, Function], convert: Function) -> None:
        readings = self._readings

        def reading(original: Function) -> Function:
            def read(*clock_id: int) -> Any:
                kind = kinds.get(clock_id[0] if clock_id else None)
                if kind is not None and _is_bystander(sys._getframe().f_back):
                    return convert(readings.own.monotonic + readings.passed())
                if kind is None or (pace := readings.consult()) is None:
                    return original(*clock_id)
                return convert(kind(pace))

            return read

        wrap(time, name, reading)


def _is_bystander(caller: FrameType | None) -> bool:
    return caller is not None and caller.f_globals.get("__name__") in _BYSTANDERS


def _rebind_sched(sched: Any) -> None:
    sched.scheduler.__init__.__defaults__ = (time.monotonic, time.sleep)


def _rebind_timeit(timeit: Any) -> None:
    timeit.default_timer = time.perf_counter
