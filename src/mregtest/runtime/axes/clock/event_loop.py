"""Puts the clock and the timers of asyncio's event loops on the timeline."""

import itertools
import math
from typing import Any

from mregtest.runtime import real
from mregtest.runtime.axes.clock.readings import Readings
from mregtest.runtime.axes.clock.timeline import SECOND, Timeline, microseconds
from mregtest.runtime.patching import Function, assign, wrap

# This is more than the fraction that `Timeline.steady` adds, and less than a microsecond.
_RESOLUTION = 2.5e-7


def patch(base_events: Any, timeline: Timeline, readings: Readings) -> None:
    """Patch the module `asyncio.base_events`."""
    sequence = itertools.count()

    def time(loop: Any) -> float:
        settings = readings.consult()
        if settings is None:
            return real.monotonic()
        if readings.pinned:
            return timeline.now / SECOND
        return (settings.monotonic + readings.passed() - timeline.now) / SECOND + timeline.steady()

    def wrap_init(original: Function) -> Function:
        def initialise(loop: Any, *args: Any, **kwargs: Any) -> None:
            original(loop, *args, **kwargs)
            assign(loop, "_clock_resolution", _RESOLUTION)

        return initialise

    def wrap_call_later(original: Function) -> Function:
        # Rounded before the origin is added, a delay comes out the same in every world.
        def call_later(loop: Any, delay: Any, callback: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(delay, float) and 0 < delay < 1e9:
                delay = microseconds(delay) / SECOND
            return original(loop, delay, callback, *args, **kwargs)

        return call_later

    class TimerHandle(base_events.events.TimerHandle):  # type: ignore[misc]
        """A timer that fires after earlier ones with its deadline, as it does on a real clock."""

        __slots__ = ("_sort_key",)

        def __init__(self, when: float, *args: Any, **kwargs: Any) -> None:
            super().__init__(when, *args, **kwargs)
            step = when * SECOND
            self._sort_key = (round(step) if math.isfinite(step) else step, next(sequence))

        def __lt__(self, other: Any) -> Any:
            if isinstance(other, TimerHandle):
                return self._sort_key < other._sort_key
            return super().__lt__(other)

    assign(base_events.events, "TimerHandle", TimerHandle)
    wrap(base_events.BaseEventLoop, "time", lambda _: time)
    wrap(base_events.BaseEventLoop, "__init__", wrap_init)
    wrap(base_events.BaseEventLoop, "call_later", wrap_call_later)
