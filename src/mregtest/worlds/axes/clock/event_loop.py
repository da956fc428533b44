"""Puts the clock and the timers of asyncio's event loops on the timeline."""

from typing import Any

from mregtest.interpreter import real
from mregtest.interpreter.patching import Function, assign, wrap
from mregtest.worlds.axes.clock.readings import Readings
from mregtest.worlds.axes.clock.timeline import SECOND, Timeline, microseconds

# This is more than the fraction that `Timeline.steady` adds, and less than a microsecond.
_RESOLUTION = 2.5e-7


def patch(base_events: Any, timeline: Timeline, readings: Readings) -> None:
    """Patch the module `asyncio.base_events`."""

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

    wrap(base_events.BaseEventLoop, "time", lambda _: time)
    wrap(base_events.BaseEventLoop, "__init__", wrap_init)
    wrap(base_events.BaseEventLoop, "call_later", wrap_call_later)
