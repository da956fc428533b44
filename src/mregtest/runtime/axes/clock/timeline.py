"""Virtual time, and the rule for when a wait has run out.

Only the wait with the earliest deadline can run out. It does so at once when every other thread
is idle and nothing outside the process may act, and otherwise when as much real time has passed.
All times are whole microseconds since the call began.
"""

import itertools
from _thread import RLock, allocate_lock, get_ident, get_native_id
from collections.abc import Callable
from dataclasses import dataclass, field

from mregtest.runtime import real
from mregtest.runtime.axes.clock.outside import Outside, is_blocked

SECOND = 1_000_000

# Real seconds that a running thread gets beyond a deadline, so that load does not decide a race.
_GRACE = 0.25
# Real seconds that a turn is kept for a thread that is blocked where we cannot see, as on a lock.
_TURN = 0.002
_SHORTEST_PAUSE = 0.0001
_LONGEST_PAUSE = 0.01
# Real waits that end early leave the clock alone, which keeps it repeatable, until there have been
# this many and for this long. After that they count, or a trickle of events would stop time.
_FREE_WAITS = 8
_FREE_SECONDS = 0.5
# A loop that only polls gets time moving after this many polls, at about their real cost.
_FREE_POLLS = 5000
_POLL_COST = 10
# No real sleep is shorter. Without it, threads that poll would take more turns than they can.
_SHORTEST_SLEEP = 100


def microseconds(seconds: float) -> int:
    """Rounded up, so that no wait is short, but not for the noise in a difference of floats."""
    return (round(seconds * 1e9) + 749) // 1000


class Bell:
    """Wakes one waiting thread. It may be rung at any time, even from a finalizer."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._lock.acquire()

    def ring(self) -> None:
        try:  # noqa: SIM105 (on the path of every notification)
            self._lock.release()
        except RuntimeError:
            pass

    def wait(self, seconds: float | None) -> bool:
        return self._lock.acquire(timeout=-1 if seconds is None else seconds)


@dataclass(slots=True, eq=False)
class _Wait:
    ready: Callable[[], bool]
    bell: Bell
    deadline: int | None = None
    run_deadline: int = 0
    order: tuple[int, int] = (0, 0)
    is_sleep: bool = False
    is_turn: bool = False
    since: float = field(default_factory=real.monotonic)


@dataclass(slots=True, eq=False)
class TimelineThread:
    """A thread whose progress holds time back."""

    # A thread lives on for a moment after its work is finished.
    is_alive: Callable[[], bool] = lambda: False
    ident: int | None = None
    native_id: int | None = None
    finished: bool = False
    joiners: list[Bell] = field(default_factory=list)
    busy_since: float = field(default_factory=real.monotonic)


class Timeline:
    def __init__(self, *, really_waits: bool) -> None:
        # `elapsed` is run.clock. `now` also counts time that only passed for real.
        self.now = self.elapsed = self.moves = 0
        self.before_move: Callable[[], None] = lambda: None
        self.outside = Outside()
        self._really_waits = really_waits
        self._sequence = itertools.count()
        self.forked(really_waits=False)
        self.begin()

    def forked(self, *, really_waits: bool) -> None:
        self._really_waits |= really_waits
        self._lock = RLock()
        self._waits: dict[int, _Wait] = {}
        self._runners: list[TimelineThread] = []
        self._running: dict[int | None, TimelineThread] = {}
        self._owner = self.add(TimelineThread())
        self.enter(self._owner)

    def begin(self) -> None:
        with self._lock:
            for wait in self._waits.values():
                wait.run_deadline -= self.elapsed
                if wait.deadline is not None:
                    wait.deadline -= self.now
            self.now = self.elapsed = self.moves = 0
            self._polls = self._cut_waits = 0
            self._cut_seconds = 0.0
            self.moved_at = self._owner.busy_since = real.monotonic()
        self.outside.begin()

    def steady(self) -> float:
        """Seconds for deadline arithmetic, which no read moves.

        Each move adds a hair, so that a difference of two readings is not a rounding error short.
        """
        return self.now / SECOND + (self.moves % 2048 + 0.5) * 1e-10

    def advance(self, duration: int) -> None:
        with self._lock:
            self._move(self.now + duration, self.elapsed + duration)
            self._ring_earliest()

    def slip(self, duration: int) -> None:
        """Let time pass for everything but run.clock."""
        with self._lock:
            self.now += duration
            self._ring_earliest()

    def polled(self) -> None:
        self._polls += 1
        if self._polls > _FREE_POLLS:
            self.slip(_POLL_COST)

    def add(self, runner: TimelineThread) -> TimelineThread:
        """Call it before the thread starts. The thread itself calls `enter` and `finish`."""
        with self._lock:
            if len(self._runners) % 64 == 63:
                self._forget_ended()
            self._runners.append(runner)
        return runner

    def enter(self, runner: TimelineThread) -> None:
        runner.ident, runner.native_id = get_ident(), get_native_id()
        self._running[runner.ident] = runner

    def finish(self, runner: TimelineThread) -> None:
        with self._lock:
            runner.finished = True
            self._running.pop(runner.ident, None)
            runner.busy_since = real.monotonic()
            for bell in runner.joiners:
                bell.ring()
            self._ring_earliest()

    def find(self, is_alive: Callable[[], bool]) -> TimelineThread | None:
        return next((runner for runner in self._runners if runner.is_alive == is_alive), None)

    def is_waiting(self) -> bool:
        """True inside a wait, as a signal handler is. A second wait there has to be real."""
        return get_ident() in self._waits

    def wait(
        self,
        seconds: float | None,
        ready: Callable[[], bool],
        bell: Bell,
        block: Callable[[float | None], object] | None = None,
    ) -> bool:
        """Wait until `ready()`, which any thread may ask. False if the time ran out first.

        Whatever makes it ready rings `bell`, or ends the real wait `block(seconds)`.
        """
        # An event loop works out its timeouts from deadlines, and has to meet them exactly.
        shortest = 1 if block else _SHORTEST_SLEEP
        return self._run(self._timed(_Wait(ready, bell), seconds, shortest), block)

    def sleep(self, seconds: float) -> None:
        self._run(self._timed(_Wait(_never, Bell(), is_sleep=True), seconds))

    def take_turn(self, rank: int | None = None, *, after: float = 0) -> None:
        """Let the other threads run until they are idle. Low ranks go first, and None last."""
        order = (2, next(self._sequence)) if rank is None else (0, rank)
        wait = _Wait(_never, Bell(), self.now + microseconds(after), order=order, is_turn=True)
        if not self.is_waiting():
            self._run(wait)

    def next_waking(self) -> float | None:
        """Seconds until a sleeper wakes, if that comes before any timeout."""
        with self._lock:
            wait = self._earliest()
            if wait is None or wait.deadline is None or not wait.is_sleep:
                return None
            return max(wait.deadline - self.now, 0) / SECOND

    def is_quiet(self) -> bool:
        with self._lock:
            return not self._busy_runners() and not self.outside.may_act_within(0)

    def _timed(self, wait: _Wait, seconds: float | None, shortest: int = _SHORTEST_SLEEP) -> _Wait:
        if seconds is not None:
            duration = microseconds(seconds)
            wait.deadline = self.now + max(duration, shortest)
            wait.run_deadline = self.elapsed + duration
            wait.order = (1, next(self._sequence))
        return wait

    def _run(self, wait: _Wait, block: Callable[[float | None], object] | None = None) -> bool:
        ident = get_ident()
        pause = _SHORTEST_PAUSE
        try:
            with self._lock:
                self._waits[ident] = wait
                self._ring_earliest()
            while not wait.ready():
                if wait.deadline is None:
                    (block or wait.bell.wait)(None)
                elif block is None and not self._is_earliest(wait):
                    wait.bell.wait(None)
                    pause = _SHORTEST_PAUSE
                elif self._runs_out(wait):
                    return False
                else:
                    woken = (block or wait.bell.wait)(pause)
                    pause = _SHORTEST_PAUSE if woken else min(pause * 2, _LONGEST_PAUSE)
            if wait.deadline is not None:
                self._cut_short(wait, wait.deadline)
            return True
        finally:
            with self._lock:
                self._waits.pop(ident, None)
                if runner := self._running.get(ident):
                    runner.busy_since = real.monotonic()
                if wait.deadline is not None:
                    self._ring_earliest()

    def _is_earliest(self, wait: _Wait) -> bool:
        with self._lock:
            return wait is self._earliest()

    def _runs_out(self, wait: _Wait) -> bool:
        # Asked without the lock, since a thread that queues for it would look blocked.
        blocked = self._blocked_runners() if 0 <= self._lateness(wait) < _GRACE else set()
        # No idle thread can leave its wait while the lock is held, so what is seen here holds.
        with self._lock:
            if wait.deadline is None or wait is not self._earliest():
                return False
            busy, late = self._busy_runners(), self._lateness(wait)
            if any(_holds_back(runner, late, blocked=runner in blocked) for runner in busy):
                return False
            if late < 0 and not wait.is_turn:
                left = (wait.deadline - self.now) / SECOND
                if self._really_waits or self.outside.may_act_within(left):
                    return False
            if wait.ready():
                return False
            if not wait.is_turn:
                # A background timer that fires beside the busy scenario must not move run.clock.
                self._move(wait.deadline, 0 if self._owner in busy else wait.run_deadline)
            del self._waits[get_ident()]
            return True

    def _lateness(self, wait: _Wait) -> float:
        """Real seconds since the wait would have run out on a real clock."""
        left = _TURN if wait.is_turn else max((wait.deadline or 0) - self.now, 0) / SECOND
        return real.monotonic() - max(wait.since, self.moved_at) - left

    def _blocked_runners(self) -> set[TimelineThread]:
        with self._lock:
            recent = real.monotonic() - _GRACE
            busy = [runner for runner in self._busy_runners() if runner.busy_since > recent]
        # Twice, as a thread that has just been handed the GIL can look blocked for an instant.
        for _ in range(2):
            busy = [runner for runner in busy if is_blocked(runner.native_id)]
        return set(busy)

    def _cut_short(self, wait: _Wait, deadline: int) -> None:
        with self._lock:
            waited = real.monotonic() - max(wait.since, self.moved_at)
            self._cut_waits += 1
            if self._cut_waits > _FREE_WAITS and self._cut_seconds > _FREE_SECONDS:
                self._move(min(self.now + round(waited * SECOND), deadline), 0)
            self._cut_seconds += waited

    def _move(self, now: int, elapsed: int) -> None:
        self.before_move()
        self.now = max(self.now, now)
        self.elapsed = max(self.elapsed, elapsed)
        self.moves += 1
        self.moved_at = real.monotonic()
        self._polls = 0

    def _earliest(self) -> _Wait | None:
        timed = [wait for wait in self._waits.values() if wait.deadline is not None]
        return min(timed, key=lambda wait: (wait.deadline, wait.order)) if timed else None

    def _ring_earliest(self) -> None:
        if self._waits and (wait := self._earliest()):
            wait.bell.ring()

    def _forget_ended(self) -> None:
        self._runners = [r for r in self._runners if not r.finished or r.is_alive()]

    def _busy_runners(self) -> list[TimelineThread]:
        self._forget_ended()
        busy = []
        me = get_ident()
        for runner in self._runners:
            wait = None if runner.finished else self._waits.get(runner.ident or 0)
            if runner.ident == me or (wait and not wait.ready()):
                continue
            if wait:
                runner.busy_since = real.monotonic()
            busy.append(runner)
        return busy


def _holds_back(runner: TimelineThread, late: float, *, blocked: bool) -> bool:
    if late < 0:
        return True
    busy_for = real.monotonic() - runner.busy_since
    if late >= _GRACE or busy_for >= _GRACE:
        return False
    return not blocked or runner.finished or busy_for < _TURN


def _never() -> bool:
    return False
