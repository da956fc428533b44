"""Lets one thread run at a time. That thread holds the turn, and all others wait on the timeline.

The turn passes only when its holder waits or ends. The holder then asks each waiting thread's
condition, so the choice never depends on which thread the system happens to wake first.

A holder that blocks or computes where the timeline cannot see loses the turn to a thread that is
ready. It runs beside the others until its next wait, and the run is then no longer exact.
"""

import itertools
import threading
from _thread import get_ident
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from mregtest.interpreter import real
from mregtest.worlds.axes.clock.timeline import RealWait, TimelineThread, Wait, Wakeup
from mregtest.worlds.axes.schedule import deadlocks
from mregtest.worlds.axes.schedule.stalls import StallDetector
from mregtest.worlds.axis_context import AxisContext

_POLL_SECONDS = 0.001
_DEADLOCK_POLL_SECONDS = 0.05
_LONGEST_EXIT_SECONDS = 1.0


@dataclass(slots=True, eq=False)
class ScheduledThread:
    """A thread whose turns the scheduler gives out."""

    tracked: TimelineThread
    number: int  # Its place among the threads that this call started, from 1.
    wait: Wait | None = None  # None while it runs.
    waits_since: int = 0  # The place of its wait among all waits so far.
    lock: object = None  # The lock that it waits for.
    error: BaseException | None = None  # What its wait is to raise.


# Returns the thread that goes on, out of those that can.
Choose = Callable[[Sequence[ScheduledThread]], ScheduledThread]


def ready_wait() -> Wait:
    """Return a wait for nothing but the turn."""
    return Wait(lambda: True, Wakeup())


class Scheduler:
    """The turns of one process. The thread that makes it holds the first."""

    def __init__(self, context: AxisContext, choose: Choose) -> None:
        assert context.timeline is not None
        self.choose = choose
        self.is_exact = True  # No thread has lost its turn in this call.
        self.overlaps_deadlines = False  # Waits with one deadline end together, not one by one.
        self.lock_holders: dict[int, ScheduledThread] = {}  # By the id of each lock.
        self.after_wait: Callable[[], None] = lambda: None
        self._timeline = context.timeline
        self._without_world = context.without_world
        self._waits = itertools.count()
        self.forked()

    def forked(self) -> None:
        """Forget every thread but the calling one."""
        self.main = ScheduledThread(self._timeline.main_thread, 0)
        self.threads = [self.main]
        self.holder: ScheduledThread | None = self.main
        self._by_ident = {get_ident(): self.main}
        self._ending: list[TimelineThread] = []
        self._keeps_turn = False
        self._stalls = StallDetector()

    def begin(self) -> None:
        """Start a call, with the turn in the hands of the calling thread."""
        if self.current() not in (None, self.holder):
            self.switch()
        self.is_exact = True
        self._stalls.restart()

    def current(self) -> ScheduledThread | None:
        """Return the calling thread, unless it is not scheduled or is inside a wait."""
        thread = self._by_ident.get(get_ident())
        return thread if thread is not None and thread.wait is None else None

    def add(self, tracked: TimelineThread, number: int) -> ScheduledThread:
        """Register a thread before it starts. It calls `enter` and `finish` itself."""
        thread = ScheduledThread(tracked, number, ready_wait(), next(self._waits))
        with self._timeline.lock:
            self.threads.append(thread)
        return thread

    def enter(self, thread: ScheduledThread) -> None:
        """In a new thread, wait for its first turn."""
        self._by_ident[get_ident()] = thread
        assert thread.wait is not None
        self._timeline.run(thread.wait)

    def finish(self, thread: ScheduledThread) -> None:
        """Note that a thread's work is done, or that it could not be started."""
        with self._timeline.lock:
            if thread not in self.threads:  # It is the only thread in the child of a fork.
                return
            self.threads.remove(thread)
            self._by_ident.pop(thread.tracked.ident or 0, None)
            self._ending.append(thread.tracked)
            if self.holder in (thread, None):
                self._pass_turn()

    def switch(self, to: ScheduledThread | None = None) -> None:
        """Offer the turn to the other threads, or hand it to one that can run."""
        wait = ready_wait()
        wait.successor = to
        self._timeline.run(wait)

    def runnable(self) -> list[ScheduledThread]:
        """Return the waiting threads that can go on, oldest first."""
        return [thread for thread in self.threads if self._can_go_on(thread)]

    @contextmanager
    def keeping_turn(self) -> Iterator[None]:
        """Let the holder wait for the system, as for a thread to start, and not lose the turn."""
        is_holder = self.current() is self.holder
        self._keeps_turn |= is_holder
        try:
            with self._without_world():
                yield
        finally:
            self._keeps_turn &= not is_holder

    def note_progress(self) -> None:
        """Note that the holder has just been at a point where it could have been switched."""
        self._stalls.progress += 1

    # The timeline calls the methods from here to `end_wait`, and documents them.

    def start_wait(self, wait: Wait) -> bool:
        thread = self._by_ident.get(get_ident())
        if thread is None:
            return False
        is_first = thread.wait is wait
        if not is_first:
            thread.wait, thread.waits_since = wait, next(self._waits)
        if self.holder is None or (self.holder is thread and not is_first):
            self._pass_turn(wait.successor)
        return True

    def is_free(self) -> bool:
        return self.holder is None

    def has_turn(self) -> bool:
        with self._timeline.lock:
            if self.holder is None:
                self._pass_turn()
            return self.holder is self._by_ident[get_ident()]

    def take_turn(self) -> None:
        self.holder = self._by_ident[get_ident()]
        self._stalls.restart()

    def stand_by(self, wait: Wait, block: RealWait | None, *, is_due: bool) -> None:
        if self.holder is None:
            if self._by_ident[get_ident()] is not self.main:
                (block or wait.wakeup.wait)(None)
            elif not (block or wait.wakeup.wait)(_DEADLOCK_POLL_SECONDS):
                self._end_if_all_wait_forever()
        elif is_due or wait.ready():
            if not wait.wakeup.wait(_POLL_SECONDS * len(self.threads)):
                self._take_turn_from_stalled_holder()
        elif wait.deadline is not None:
            wait.wakeup.wait(2 * _POLL_SECONDS * len(self.threads))
        else:
            (block or wait.wakeup.wait)(None)

    def end_wait(self) -> None:
        thread = self._by_ident[get_ident()]
        if self.holder is thread:
            self._await_exits()
        error, thread.error, thread.wait = thread.error, None, None
        if error is not None:
            raise error
        self.after_wait()

    def _can_go_on(self, thread: ScheduledThread) -> bool:
        wait = thread.wait
        if wait is None or thread is self.holder:
            return False
        is_over = wait.deadline is not None and wait.deadline <= self._timeline.now
        if is_over and self.overlaps_deadlines and not wait.is_turn:
            return True
        return thread.error is not None or wait.ready()

    def _pass_turn(self, successor: object = None) -> None:
        self.holder = None
        runnable = self.runnable()
        if not runnable and (circle := deadlocks.circle_in(self.threads, self.lock_holders)):
            self._raise_deadlock_in(circle)
            runnable = self.runnable()
        if runnable:
            named = (thread for thread in runnable if thread is successor)
            self.holder = next(named, None) or self.choose(runnable)
            self._stalls.restart()
        # With the turn free, the main thread is woken to look for a deadlock.
        woken = self.holder or self.main
        if woken.wait is not None and woken.tracked.ident != get_ident():
            woken.wait.wakeup.signal()

    def _take_turn_from_stalled_holder(self) -> None:
        holder = self.holder
        if holder is None or holder.wait is not None or self._keeps_turn:
            return
        if self._stalls.has_stalled(holder.tracked.native_id, is_patient=self.is_exact):
            with self._timeline.lock:
                if self.holder is holder and holder.wait is None and not self._keeps_turn:
                    self.is_exact = False
                    self._pass_turn()

    def _await_exits(self) -> None:
        """Wait until the threads that have finished are gone, so that `is_alive` is the same."""
        until = real.monotonic() + _LONGEST_EXIT_SECONDS
        while self._ending:
            ending = self._ending.pop()
            while ending.is_alive() and real.monotonic() < until:
                real.sleep(_POLL_SECONDS / 50)

    def _end_if_all_wait_forever(self) -> None:
        with self._timeline.lock:
            waits = [thread.wait for thread in self.threads]
            is_endless = all(wait and wait.deadline is None and not wait.on_files for wait in waits)
            if self.holder is not None or not is_endless or self.runnable():
                return
            since = max(wait.since for wait in waits if wait)
            if self._timeline.is_cut_off() and deadlocks.no_other_thread_runs(len(waits), since):
                self._raise_deadlock_in([one for one in self.threads if one.lock is not None])

    def _raise_deadlock_in(self, stuck: list[ScheduledThread]) -> None:
        """Make these threads and the main one raise, so that all let go of their locks."""
        shown = [*stuck, *(thread for thread in self.threads if thread not in stuck)]
        names = {thread.ident: thread.name for thread in threading.enumerate()}
        text = deadlocks.describe(shown, self.lock_holders, names)
        for thread in (*stuck, self.main):
            thread.error = deadlocks.Deadlock(text)
