"""What the ambient clocks show: the timeline, from this world's origin and at its tick."""

from typing import NamedTuple

from mregtest.model.world import Draw
from mregtest.runtime import real
from mregtest.runtime.axes.clock.run_clock import START
from mregtest.runtime.axes.clock.timeline import SECOND, Timeline
from mregtest.runtime.axes.context import AxisContext, imports_under_way

_HOUR = 3600 * SECOND
_DAY = 24 * _HOUR
# Days from the start. Times from 2001 to 2037 fit every common file format.
_DISTANCES = (400, -40, 2900, -1500, 130, 4700, -250)
# Calls start this far after imports, so that no time read at import lies in their future.
_HEAD_START = 400_000
# After this many reads of a standing clock the code is waiting for it, and it speeds up.
_STILL_READS = 5000
_HURRIED_TICK = 100
# A slow loop makes too few reads for that. After this many real seconds, real time counts.
_STILL_SECONDS = 10.0


class Pace(NamedTuple):
    """The origins of the three kinds of clock, and how far each read moves them."""

    wall: int
    monotonic: int
    cpu: int
    tick: int


class Moment(NamedTuple):
    """A point of the call, which any pace can turn into a time."""

    passed: int
    reads: int
    spent: int

    def wall(self, pace: Pace) -> int:
        return pace.wall + self.passed + self.spent + self.reads * pace.tick


_PINNED = Pace(START, 0, 0, 0)
_PLAIN = Pace(START, 100_000 * SECOND, SECOND, 1)


def pace_of(draw: Draw) -> Pace:
    if draw.plain:
        return _PLAIN
    # Strides from a start that the runs share, so that a few runs cover many values.
    step = draw.index + Draw(draw.axis, draw.seed, 0).number("start")
    return Pace(
        wall=START + _distance(draw, step),
        monotonic=_PLAIN.monotonic + draw.number("monotonic") % (100_000 * SECOND),
        cpu=draw.number("cpu") % (100 * SECOND),
        tick=2 + step * 37 % 99,
    )


def _distance(draw: Draw, step: int) -> int:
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
    def __init__(self, context: AxisContext, timeline: Timeline, *, pinned: bool) -> None:
        self._context = context
        self._timeline = timeline
        self.pinned = pinned
        self._plain = _PINNED if pinned else _PLAIN
        self.own = _PINNED if pinned else pace_of(context.draws["clock"] or Draw("clock", 0, 0))
        self._begun = False
        self._head_start = self._reads = self._spent = self._import_reads = 0
        self._stand_still()

    def begin(self) -> None:
        self._begun = True
        self._head_start = 0 if self.pinned else _HEAD_START
        self._reads = self._spent = self._import_reads = 0
        self._stand_still()

    def consult(self) -> Pace | None:
        """None means that the real clock answers."""
        draw = self._context.consult("clock")
        if draw is None:
            return None
        return self.own if draw.index else self._plain

    def passed(self) -> int:
        return self._head_start + (self._timeline.elapsed if self.pinned else self._timeline.now)

    def peek(self) -> Moment:
        return Moment(self.passed(), self._reads, self._spent)

    def tick(self, pace: Pace) -> int:
        """Count a read, and return how far the earlier ones have moved the clocks."""
        moved = self._spent + self._reads * pace.tick
        if self._begun and imports_under_way and not self.pinned:
            moved += self._import_reads
            self._import_reads += 1
        else:
            self._reads += 1
        if self._still_at != self._timeline.moves:
            self._stand_still()
        self._still_reads += 1
        if self._still_reads > _STILL_READS:
            self._spent += _HURRIED_TICK
        elif self._still_reads % 16 == 0 and not self.pinned:
            self._keep_up()
        return moved

    def _stand_still(self) -> None:
        self._still_at = self._timeline.moves
        self._still_reads = 0
        self._counted_until = self._timeline.moved_at + _STILL_SECONDS

    def _keep_up(self) -> None:
        now = real.monotonic()
        if now > self._counted_until:
            self._spent += round((now - self._counted_until) * SECOND)
            self._counted_until = now
