"""Virtual time, and the rule for when a wait has run out.

Only the wait with the earliest deadline can run out. It does so at once when every other thread
is idle and no external event can come, and otherwise when as much real time has passed. A thread
is idle while it is in a wait that is not ready, and busy at all other times.

Times and durations of type int are microseconds, counted from the start of the call.
"""

import itertools
import math
from _thread import allocate_lock, get_ident, get_native_id
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from mregtest.interpreter import real
from mregtest.worlds.axes.clock.external_events import ExternalEvents, is_blocked

SECOND = 1_000_000

# A busy thread gets this many real seconds beyond a deadline, so that load decides no race.
_GRACE_SECONDS = 0.25
# A thread that is blocked outside the timeline, as on a lock, keeps its turn for this long.
_TURN_SECONDS = 0.002
# The earliest wait checks whether it has run out at intervals between these, in real seconds.
_SHORTEST_PAUSE = 0.0001
_LONGEST_PAUSE = 0.01
# Real waits that end early leave the clock alone, which keeps it repeatable, until there have been
# this many and for this long. After that they count, or a steady flow of events would stop time.
_FREE_WAITS = 8
_FREE_SECONDS = 0.5
# In a loop that only polls, each poll after this many moves time by about its real cost.
_FREE_POLLS = 5000
_POLL_COST = 10
# A thread that polls this often is waiting for another, which must get to run.
_POLLS_IN_A_TURN = 10
# No real sleep is shorter. Shorter ones would give polling threads more turns than they really get.
_SHORTEST_SLEEP = 100

# Waits with the same deadline run out in this order of their kinds.
_RANKED_TURN, _TIMEOUT, _LAST_TURN = range(3)

# A real wait of at most so many seconds, or without limit. A true result means that it was woken.
RealWait = Callable[[float | None], object]


def microseconds(seconds: float) -> int:
    """Convert to microseconds, rounding up so that no wait is short.

    An excess of up to a quarter of a microsecond is taken as a float's error, and is dropped.
    """
    return (round(seconds * 1e9) + 749) // 1000


class Wakeup:
    """Wakes one waiting thread. It may be signalled at any time, even from a finalizer."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        real.acquire(self._lock)

    def signal(self) -> None:
        try:  # noqa: SIM105 (`suppress` would slow every notification)
            self._lock.release()
        except RuntimeError:
            pass

    def wait(self, seconds: float | None) -> bool:
        """Wait in real time. Return True if a signal came, now or since the last wait."""
        return real.acquire(self._lock, True, -1 if seconds is None else seconds)


@dataclass(slots=True, eq=False)
class Wait:
    """One thread's wait for a condition, a deadline or its turn."""

    ready: Callable[[], bool]
    wakeup: Wakeup
    # The values that `Timeline.now` and `Timeline.elapsed` have when the wait runs out.
    deadline: int | None = None
    run_deadline: int = 0
    # The kind of wait and its place within that kind, which decide between equal deadlines.
    order: tuple[int, int] = (_RANKED_TURN, 0)
    is_sleep: bool = False
    # A turn only lets other threads go first. It does not move time when it runs out.
    is_turn: bool = False
    on_files: bool = False  # It is for a file descriptor, which anything may make ready.
    successor: object = None  # The thread that the scheduler is to run next.
    since: float = field(default_factory=real.monotonic)


class Turns(Protocol):
    """What the timeline asks of a scheduler, which lets one thread run at a time."""

    def start_wait(self, wait: Wait) -> bool:
        """Pass on the calling thread's turn. Return False if that thread is not scheduled."""

    def is_free(self) -> bool:
        """Return True if no thread has the turn. Only then can a wait run out."""

    def has_turn(self) -> bool:
        """Return True once the calling thread may leave its wait."""

    def take_turn(self) -> None:
        """Give the free turn to the calling thread, whose wait has run out."""

    def stand_by(self, wait: Wait, block: RealWait | None, *, is_due: bool) -> None:
        """Wait in real time for a change. `is_due` says that the wait's real time is up."""

    def end_wait(self) -> None:
        """Note that the calling thread has left its wait."""

    def keeping_turn(self) -> AbstractContextManager[None]:
        """Let the calling thread wait for the system inside the block, and keep its turn."""


@dataclass(slots=True, eq=False)
class TimelineThread:
    """A thread that the timeline knows. Time does not jump while it is busy."""

    # A thread lives on for a moment after its work is finished.
    is_alive: Callable[[], bool] = lambda: False
    ident: int | None = None
    native_id: int | None = None
    finished: bool = False
    # These wake the threads that are waiting to join this one.
    joiners: list[Wakeup] = field(default_factory=list)
    busy_since: float = field(default_factory=real.monotonic)


class Timeline:
    """The virtual time of one process, with its threads and their waits.

    With `really_waits`, each wait also takes its real time. Child processes need that, since
    they share no timeline with their parent.
    """

    def __init__(self, external_events: ExternalEvents, *, really_waits: bool) -> None:
        # This is the time of `run.clock`.
        self.elapsed = 0
        # This is the time of deadlines and of the standard clocks. It also counts time whose
        # amount depends on the machine, and so can be ahead of `elapsed`.
        self.now = 0
        # This counts the jumps of time. `before_move` and `after_move` are called around each.
        self.moves = 0
        self.before_move: Callable[[], None] = lambda: None
        self.after_move: Callable[[], None] = lambda: None
        # The schedule axis sets this when a second thread starts.
        self.turns: Turns | None = None
        self._external_events = external_events
        self._really_waits = really_waits
        self._sequence = itertools.count()
        self._reset_threads()
        self.begin()

    def forked(self, *, really_waits: bool) -> None:
        """Forget the threads and waits of the parent, in the child of a fork."""
        self._really_waits |= really_waits
        self._reset_threads()

    def begin(self) -> None:
        """Set time back to zero for a new call. Waits that are under way keep their time left."""
        with self.lock:
            for wait in self._waits.values():
                wait.run_deadline -= self.elapsed
                if wait.deadline is not None:
                    wait.deadline -= self.now
            self.now = self.elapsed = self.moves = 0
            self._polls = self._early_ends = 0
            self._early_end_seconds = 0.0
            self.moved_at = self.main_thread.busy_since = real.monotonic()
        self._external_events.begin()

    def steady(self) -> float:
        """Return the time in seconds, for working out timeouts. Reading it does not move it.

        Each move adds a tenth of a nanosecond, so that rounding cannot leave the difference of
        two readings just short of the timeout that passed between them.
        """
        return self.now / SECOND + (self.moves % 2048 + 0.5) * 1e-10

    def advance(self, duration: int) -> None:
        """Move every clock forward."""
        with self.lock:
            self._move(self.now + duration, self.elapsed + duration)
            self._wake_earliest()

    def drift(self, duration: int) -> None:
        """Move every clock but `run.clock` forward."""
        with self.lock:
            self.now += duration
            self.after_move()
            self._wake_earliest()

    def note_poll(self) -> None:
        """Count a wait with a timeout of zero. Very many in a row move time."""
        self._polls += 1
        if self.turns is not None and self._polls % _POLLS_IN_A_TURN == 0:
            self.take_turn()
        if self._polls > _FREE_POLLS:
            self.drift(_POLL_COST)

    def add(self, thread: TimelineThread) -> TimelineThread:
        """Register a thread before it starts. The thread itself calls `enter` and `finish`."""
        with self.lock:
            if len(self._threads) % 64 == 63:
                self._forget_ended()
            self._threads.append(thread)
        return thread

    def enter(self, thread: TimelineThread) -> None:
        """Note that the calling thread is `thread`."""
        thread.ident, thread.native_id = get_ident(), get_native_id()
        self._running[thread.ident] = thread

    def finish(self, thread: TimelineThread) -> None:
        """Note that a thread's work is done, and wake those that wait for it."""
        with self.lock:
            thread.finished = True
            self._running.pop(thread.ident, None)
            thread.busy_since = real.monotonic()
            for wakeup in thread.joiners:
                wakeup.signal()
            self._wake_earliest()

    def find(self, is_alive: Callable[[], bool]) -> TimelineThread | None:
        """Return the thread that was registered with this `is_alive` method."""
        return next((thread for thread in self._threads if thread.is_alive == is_alive), None)

    def is_waiting(self) -> bool:
        """Return True if this thread is inside a wait, as a signal handler can be.

        A thread can have only one wait on the timeline, so a second one has to be real.
        """
        return get_ident() in self._waits

    def wait(
        self,
        seconds: float | None,
        ready: Callable[[], bool],
        wakeup: Wakeup,
        block: RealWait | None = None,
    ) -> bool:
        """Wait until `ready()`, which any thread may call. Return False if the time ran out first.

        Whatever makes it ready must signal `wakeup`, or end the real wait `block(seconds)`.
        """
        # An event loop works out its timeouts from deadlines, and has to meet them exactly.
        shortest = 1 if block else _SHORTEST_SLEEP
        wait = Wait(ready, wakeup, on_files=block is not None)
        return self.run(self.with_deadline(wait, seconds, shortest), block)

    def sleep(self, seconds: float) -> None:
        self.run(self.with_deadline(Wait(_never, Wakeup(), is_sleep=True), seconds))

    def take_turn(self, rank: int | None = None, *, after: float = 0) -> None:
        """Let the other threads run until they are idle. Low ranks go first, and None last.

        Their waits that end within `after` seconds run out first.
        """
        order = (_LAST_TURN, next(self._sequence)) if rank is None else (_RANKED_TURN, rank)
        wait = Wait(_never, Wakeup(), self.now + microseconds(after), order=order, is_turn=True)
        if not self.is_waiting():
            self.run(wait)

    def next_waking(self) -> float | None:
        """Return the seconds until a sleep ends, or None if a timeout or nothing comes first."""
        with self.lock:
            wait = self._earliest()
            if wait is None or wait.deadline is None or not wait.is_sleep:
                return None
            return max(wait.deadline - self.now, 0) / SECOND

    def is_quiet(self) -> bool:
        """Return True if every other thread is idle and no external event can come."""
        with self.lock:
            return not self._busy_threads() and not self._external_events.may_come_within(0)

    def is_cut_off(self) -> bool:
        """Return True if no external event can come, however long the process waits."""
        return not self._external_events.may_come_within(math.inf)

    def _reset_threads(self) -> None:
        self.lock = real.RLock()
        self._waits: dict[int, Wait] = {}
        self._threads: list[TimelineThread] = []
        self._running: dict[int | None, TimelineThread] = {}
        self.main_thread = self.add(TimelineThread())
        self.enter(self.main_thread)

    def with_deadline(
        self, wait: Wait, seconds: float | None, shortest: int = _SHORTEST_SLEEP
    ) -> Wait:
        if seconds is not None:
            duration = microseconds(seconds)
            wait.deadline = self.now + max(duration, shortest)
            wait.run_deadline = self.elapsed + duration
            wait.order = (_TIMEOUT, next(self._sequence))
        return wait

    def run(self, wait: Wait, block: RealWait | None = None) -> bool:
        """Keep this thread in `wait`. Return True once it is ready, or False once it runs out."""
        ident = get_ident()
        pause, turns = _SHORTEST_PAUSE, None
        try:
            with self.lock:
                self._waits[ident] = wait
                if self.turns is not None and self.turns.start_wait(wait):
                    turns = self.turns
                self._wake_earliest()
            while not (turns.has_turn() if turns else wait.ready()):
                if turns and (wait.deadline is None or not turns.is_free()):
                    is_due = self._is_earliest(wait) and self._lateness(wait) >= 0
                    turns.stand_by(wait, block, is_due=is_due)
                elif wait.deadline is None:
                    (block or wait.wakeup.wait)(None)
                elif block is None and not self._is_earliest(wait):
                    wait.wakeup.wait(None)
                    pause = _SHORTEST_PAUSE
                elif self._try_to_run_out(wait, turns):
                    return False
                else:
                    woken = (block or wait.wakeup.wait)(pause)
                    pause = _SHORTEST_PAUSE if woken else min(pause * 2, _LONGEST_PAUSE)
            if turns and not wait.ready():  # Another wait with its deadline has run out.
                return False
            if wait.deadline is not None:
                self._note_early_end(wait, wait.deadline)
            return True
        finally:
            with self.lock:
                self._waits.pop(ident, None)
                if thread := self._running.get(ident):
                    thread.busy_since = real.monotonic()
                if wait.deadline is not None:
                    self._wake_earliest()
            if turns:
                turns.end_wait()

    def _is_earliest(self, wait: Wait) -> bool:
        with self.lock:
            return wait is self._earliest()

    def _try_to_run_out(self, wait: Wait, turns: Turns | None) -> bool:
        """End the wait and move time to its deadline, if nothing can still come before that."""
        # This is asked without the lock, since a thread that queues for it would look blocked.
        blocked = self._blocked_threads() if 0 <= self._lateness(wait) < _GRACE_SECONDS else set()
        # No idle thread can leave its wait while the lock is held, so what is seen here holds.
        with self.lock:
            if wait.deadline is None or wait is not self._earliest():
                return False
            if turns and not turns.is_free():
                return False
            busy, lateness = self._busy_threads(), self._lateness(wait)
            if turns and wait.is_turn:
                # One that lost its turn in a call to the system may be waiting for this thread.
                busy = [one for one in busy if one.finished or not is_blocked(one.native_id)]
            if any(_delays_deadline(thread, lateness, thread in blocked) for thread in busy):
                return False
            if lateness < 0 and not wait.is_turn:
                left = (wait.deadline - self.now) / SECOND
                if self._really_waits or self._external_events.may_come_within(left):
                    return False
            if wait.ready():
                return False
            if not wait.is_turn:
                # A background timer that fires beside the busy scenario must not move run.clock.
                self._move(wait.deadline, 0 if self.main_thread in busy else wait.run_deadline)
            del self._waits[get_ident()]
            if turns:
                turns.take_turn()
            return True

    def _lateness(self, wait: Wait) -> float:
        """Return the real seconds since the wait would have run out on a real clock."""
        left = _TURN_SECONDS if wait.is_turn else max((wait.deadline or 0) - self.now, 0) / SECOND
        return real.monotonic() - max(wait.since, self.moved_at) - left

    def _blocked_threads(self) -> set[TimelineThread]:
        """Return the threads that became busy lately, and that the system reports as blocked."""
        with self.lock:
            recent = real.monotonic() - _GRACE_SECONDS
            busy = [thread for thread in self._busy_threads() if thread.busy_since > recent]
        # Ask twice, as a thread that has just been handed the GIL can look blocked for an instant.
        for _ in range(2):
            busy = [thread for thread in busy if is_blocked(thread.native_id)]
        return set(busy)

    def _note_early_end(self, wait: Wait, deadline: int) -> None:
        """Count a wait that became ready before its deadline. See `_FREE_WAITS`."""
        with self.lock:
            waited = real.monotonic() - max(wait.since, self.moved_at)
            self._early_ends += 1
            if self._early_ends > _FREE_WAITS and self._early_end_seconds > _FREE_SECONDS:
                self._move(min(self.now + round(waited * SECOND), deadline), 0)
            self._early_end_seconds += waited

    def _move(self, now: int, elapsed: int) -> None:
        """Jump to these times. Neither goes back, so 0 leaves one as it is."""
        self.before_move()
        self.now = max(self.now, now)
        self.elapsed = max(self.elapsed, elapsed)
        self.moves += 1
        self.moved_at = real.monotonic()
        self._polls = 0
        self.after_move()

    def _earliest(self) -> Wait | None:
        timed = [wait for wait in self._waits.values() if wait.deadline is not None]
        return min(timed, key=lambda wait: (wait.deadline, wait.order)) if timed else None

    def _wake_earliest(self) -> None:
        """Make the earliest wait check again whether it has run out."""
        if self._waits and (wait := self._earliest()):
            wait.wakeup.signal()

    def _forget_ended(self) -> None:
        self._threads = [
            thread for thread in self._threads if not thread.finished or thread.is_alive()
        ]

    def _busy_threads(self) -> list[TimelineThread]:
        """Return the other threads that are running, or whose wait has become ready."""
        self._forget_ended()
        busy = []
        own_ident = get_ident()
        for thread in self._threads:
            wait = None if thread.finished else self._waits.get(thread.ident or 0)
            if thread.ident == own_ident or (wait and not wait.ready()):
                continue
            if wait:
                thread.busy_since = real.monotonic()
            busy.append(thread)
        return busy


def _delays_deadline(thread: TimelineThread, lateness: float, blocked: bool) -> bool:
    """Return True if a busy thread keeps a wait from running out.

    It does until the wait's real time is up. After that it gets a grace period, unless it is
    blocked, or has been busy for so long that it is unlikely to be about to finish.
    """
    if lateness < 0:
        return True
    busy_for = real.monotonic() - thread.busy_since
    if lateness >= _GRACE_SECONDS or busy_for >= _GRACE_SECONDS:
        return False
    return not blocked or thread.finished or busy_for < _TURN_SECONDS


def _never() -> bool:
    return False
