"""The two kinds of clock that a scenario can get as `run.clock`."""

import math
from datetime import UTC, datetime, timedelta

from mregtest.interpreter import real
from mregtest.worlds.axes.clock.timeline import SECOND, Timeline
from mregtest.worlds.axis_definition import AxisHooks

START = 1_577_836_800 * SECOND  # 2020-01-01T00:00:00Z
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _seconds(duration: float | timedelta) -> float:
    """Return the duration in seconds. Raise ValueError if it is negative or not finite."""
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not 0 <= seconds < math.inf:
        raise ValueError(f"the clock moves only forward, by a finite time, not by {duration!r}")
    return seconds


class VirtualClock:
    """The clock that reads the timeline. It starts at the same time in every world."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def time(self) -> float:
        return (START + self._timeline.elapsed) / SECOND

    def monotonic(self) -> float:
        return self._timeline.elapsed / SECOND

    def now(self) -> datetime:
        return _EPOCH + timedelta(microseconds=START + self._timeline.elapsed)

    def sleep(self, seconds: float) -> None:
        self.advance(seconds)

    def advance(self, seconds: float | timedelta) -> None:
        self._timeline.advance(round(_seconds(seconds) * SECOND))


class LiveClock(AxisHooks):
    """The real clock. `advance` still costs no time: it sets this clock ahead of the real one."""

    def __init__(self) -> None:
        self.begin()

    def begin(self) -> None:
        self._began = real.monotonic()
        self._ahead = 0.0

    def time(self) -> float:
        return real.time_ns() / 1e9 + self._ahead

    def monotonic(self) -> float:
        return real.monotonic() - self._began + self._ahead

    def now(self) -> datetime:
        return _EPOCH + timedelta(seconds=self.time())

    def sleep(self, seconds: float) -> None:
        real.sleep(_seconds(seconds))

    def advance(self, seconds: float | timedelta) -> None:
        self._ahead += _seconds(seconds)
