"""asyncio's clock and timers."""

import itertools
import math
from typing import Any

from mregtest.runtime import real
from mregtest.runtime.axes.clock.readings import Readings
from mregtest.runtime.axes.clock.timeline import SECOND, Timeline, microseconds
from mregtest.runtime.patching import Function, wrap

# Wider than the hair that `Timeline.steady` adds, and narrower than a step of the timeline.
_RESOLUTION = 2.5e-7


def patch(base_events: Any, timeline: Timeline, readings: Readings) -> None:
    sequence = itertools.count()

    def time(loop: Any) -> float:
        pace = readings.consult()
        if pace is None:
            return real.monotonic()
        if readings.pinned:
            return timeline.now / SECOND
        return (pace.monotonic + readings.passed() - timeline.now) / SECOND + timeline.steady()

    def with_resolution(original: Function) -> Function:
        def initialise(loop: Any, *args: Any, **kwargs: Any) -> None:
            original(loop, *args, **kwargs)
            loop._clock_resolution = _RESOLUTION

        return initialise

    def in_whole_steps(original: Function) -> Function:
        # Rounded before the origin is added, a delay comes out the same in every world.
        def call_later(loop: Any, delay: Any, callback: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(delay, float) and 0 < delay < 1e9:
                delay = microseconds(delay) / SECOND
            return original(loop, delay, callback, *args, **kwargs)

        return call_later

    class TimerHandle(base_events.events.TimerHandle):  # type: ignore[misc]
        """On a real clock, two equal delays end in the order that they began. So do these."""

        __slots__ = ("_place",)

        def __init__(self, when: float, *args: Any, **kwargs: Any) -> None:
            super().__init__(when, *args, **kwargs)
            step = when * SECOND
            self._place = (round(step) if math.isfinite(step) else step, next(sequence))

        def __lt__(self, other: Any) -> Any:
            if isinstance(other, TimerHandle):
                return self._place < other._place
            return super().__lt__(other)

    base_events.events.TimerHandle = TimerHandle
    wrap(base_events.BaseEventLoop, "time", lambda _: time)
    wrap(base_events.BaseEventLoop, "__init__", with_resolution)
    wrap(base_events.BaseEventLoop, "call_later", in_whole_steps)
