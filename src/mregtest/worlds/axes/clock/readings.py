"""What the standard clocks show: the world's origin, plus the timeline, plus a tick per read.

Times are whole microseconds.
"""

from typing import NamedTuple

from mregtest.interpreter import real
from mregtest.worlds.axes.clock.run_clock import START
from mregtest.worlds.axes.clock.timeline import SECOND, Timeline
from mregtest.worlds.axis_context import AxisContext, imports_under_way
from mregtest.worlds.world import Draw

_HOUR = 3600 * SECOND
_DAY = 24 * _HOUR
# The wall clock starts about this many days from the plain world's. Times from 2001 to 2037 fit
# every common file format.
_DISTANCES = (400, -40, 2900, -1500, 130, 4700, -250)
# Calls start this far after imports, so that no time read at import lies in their future.
_CALL_OFFSET = 400_000
# Code that reads the clock this often with no sleep is waiting for it, so the tick grows.
_STILL_READS = 5000
_BUSY_WAIT_TICK = 100
# A slow loop makes too few reads for that. After this many real seconds, real time counts.
_STILL_SECONDS = 10.0


class ClockSettings(NamedTuple):
    """The origins of the three kinds of clock, and how far each read moves them."""

    wall: int
    monotonic: int
    cpu: int
    tick: int
    file_age: int = 0  # How much older the project's files are than on the disk.


class Moment(NamedTuple):
    """A point in the call, from which the time under any settings can be worked out."""

    passed: int
    reads: int
    # The time that was added because the code was waiting for the clock in a loop.
    spent: int

    def wall(self, settings: ClockSettings) -> int:
        return settings.wall + self.passed + self.spent + self.reads * settings.tick


_PINNED = ClockSettings(START, 0, 0, 0)
_PLAIN = ClockSettings(START, 100_000 * SECOND, SECOND, 1)


def settings_of(draw: Draw) -> ClockSettings:
    """Return the origins and the tick of the draw's world."""
    if draw.plain:
        return _PLAIN
    # The runs step through the values from a shared start, so that a few runs cover many.
    step = draw.index + Draw(draw.axis, draw.seed, 0).number("start")
    return ClockSettings(
        wall=START + _distance(draw, step),
        monotonic=_PLAIN.monotonic + draw.number("monotonic") % (100_000 * SECOND),
        cpu=draw.number("cpu") % (100 * SECOND),
        tick=2 + step * 37 % 99,
        file_age=_DAY + draw.number("files") % (300 * _DAY) // SECOND * SECOND,
    )


def _distance(draw: Draw, step: int) -> int:
    """Return how far the wall clock starts from the plain world's.

    That is under a minute in run 1, under a day in run 2, and months or years in later runs.
    """
    seconds = (1 + step * 13 % 59) * SECOND + draw.number("fraction") % SECOND
    if draw.index == 1:
        return seconds
    within_hour = draw.number("minute") % 59 * 60 * SECOND + seconds
    within_day = step * 7 % 24 * _HOUR + within_hour
    if draw.index == 2:
        return within_day - _DAY
    days = _DISTANCES[(draw.index - 3) % len(_DISTANCES)]
    days += days * (draw.number("days") % 300) // 1000
    return (days - days % 7 + step % 7) * _DAY + within_day


class Readings:
    """Counts the reads of the standard clocks, and works out how far the clocks have moved."""

    def __init__(self, context: AxisContext, timeline: Timeline, draw: Draw) -> None:
        self._context = context
        self._timeline = timeline
        self.pinned = pinned = "clock" in context.world.pinned
        self._plain = _PINNED if pinned else _PLAIN
        self.own = _PINNED if pinned else settings_of(draw)
        self._begun = False
        self._call_offset = self._reads = self._spent = self._import_reads = 0
        self._restart_still_count()

    def begin(self) -> None:
        self._begun = True
        self._call_offset = 0 if self.pinned else _CALL_OFFSET
        self._reads = self._spent = self._import_reads = 0
        self._restart_still_count()

    def consult(self) -> ClockSettings | None:
        """Note a use of the axis. Return its settings, or None if the real clock answers."""
        draw = self._context.consult("clock")
        if draw is None:
            return None
        return self.own if draw.index else self._plain

    def passed(self) -> int:
        """Return the time since the origin, without the ticks."""
        return self._call_offset + (self._timeline.elapsed if self.pinned else self._timeline.now)

    def peek(self) -> Moment:
        """Return the present moment, without counting a read."""
        return Moment(self.passed(), self._reads, self._spent)

    def tick(self, settings: ClockSettings) -> int:
        """Count a read, and return how far the earlier ones have moved the clocks."""
        moved = self._spent + self._reads * settings.tick
        if self._begun and imports_under_way and not self.pinned:
            moved += self._import_reads
            self._import_reads += 1
        else:
            self._reads += 1
        if self._still_at != self._timeline.moves:
            self._restart_still_count()
        self._still_reads += 1
        if self._still_reads > _STILL_READS:
            self._spent += _BUSY_WAIT_TICK
        elif self._still_reads % 16 == 0 and not self.pinned:
            self._follow_real_time()
        return moved

    def _restart_still_count(self) -> None:
        """Start counting the reads and the real time for which the timeline does not move."""
        self._still_at = self._timeline.moves
        self._still_reads = 0
        self._counted_until = self._timeline.moved_at + _STILL_SECONDS

    def _follow_real_time(self) -> None:
        """Add the real time that has passed beyond `_STILL_SECONDS`."""
        now = real.monotonic()
        if now > self._counted_until:
            self._spent += round((now - self._counted_until) * SECOND)
            self._counted_until = now
