"""Decides at which accesses a thread is preempted, in one of the further schedules.

A race needs a switch just before a write, just after one, between two locked blocks, or before a
read of what is written. So those accesses have full weight, and other reads less. A site's weight
falls with each visit, or a hot loop would take every switch.

A thread is preempted when the weights of its accesses add up to a threshold. Over the schedules
the first threshold moves evenly through a range, so a short function is tried at every point. As
in PCT (Burckhardt and others, 2010), the thread then stays behind until no other can run.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from types import FrameType

from mregtest.worlds.axes.schedule.access_hooks import AccessHooks
from mregtest.worlds.axes.schedule.accesses import Access, site_of
from mregtest.worlds.axes.schedule.scheduler import ScheduledThread, Scheduler
from mregtest.worlds.axis_context import imports_under_way
from mregtest.worlds.thread_use import ThreadUse
from mregtest.worlds.world import Draw

# The range of the thresholds in each schedule in turn. Small ones suit a race early in a thread.
_RANGES = (3, 7, 14, 3, 7, 50, 400)
_GOLDEN_RATIO = 0.6180339887  # Its multiples leave no large gap between 0 and 1.
_WEIGHTS = {"write": 1.0, "lock": 1.0, "read": 0.5, "variable": 0.05}
_VISITS_AT_FULL_WEIGHT = 3
# In one schedule of so many, the main thread is preempted too. It mostly starts the other
# threads, and they can race only once it has.
_MAIN_EVERY = 5
# In one schedule of so many, no other thread is preempted in favour of one that stays behind.
_STRICT_EVERY = 2
_LATER_THRESHOLDS = 4  # As a multiple of the range.
# Past this many accesses in a call, threads are switched only where they wait.
_MOST_ACCESSES = 100_000
# One thread may use up all those, as under a lock. So the next few still get this many each.
_LEAST_OF_A_THREAD = 10_000
# After this many accesses in a row a thread must let another run, as it may be waiting in a loop.
_LONGEST_TURN = 5_000
_MIXER = 0x9E3779B97F4A7C15

# Called before each access, with the name of the switch that is due there or None. The switch is
# made only if it returns True.
SwitchObserver = Callable[[ScheduledThread, Access, FrameType, str | None], bool]


def _fraction(*numbers: int) -> float:
    """Return a number from 0 to 1 that depends only on these. Python hashes ints alike always."""
    return (hash(numbers) * _MIXER >> 40 & 0xFFFFFF) / 0x1000000


class Preemption:
    """One further schedule, in one process."""

    def __init__(self, scheduler: Scheduler, watches: Callable[[str], bool]) -> None:
        self.observer: SwitchObserver | None = None
        self._scheduler = scheduler
        self._watches = watches
        self._hooks = AccessHooks(watches, self._before_access)
        self._accesses = 0

    def begin(self, draw: Draw) -> None:
        """Start a call. Its accesses are watched from its first `watch_this_thread` on."""
        self._hooks.stop()
        self._salt = draw.number("switches") >> 4
        self._range = _RANGES[draw.index % len(_RANGES)]
        offset = _fraction(draw.seed) + draw.index * _GOLDEN_RATIO
        self._first_threshold = self._range * (offset % 1)
        self._left: dict[int, float] = {}  # What each thread lacks of its threshold.
        self._accesses = self._choices = self._in_this_turn = 0
        self._by_thread: Counter[int] = Counter()
        self._visits: dict[tuple[int, int], int] = {}
        self._has_just_written: set[int] = set()
        self._users: dict[str, set[int]] = {}
        self._written: set[str] = set()
        self._is_strict = draw.index % _STRICT_EVERY == 0
        self._preempts_main = draw.index % _MAIN_EVERY == 0
        self._held_back: set[ScheduledThread] = set()

    def watch_this_thread(self) -> None:
        self._in_this_turn = 0
        if self._is_watched(self._scheduler.current()):
            self._hooks.start()

    def _is_watched(self, thread: ScheduledThread | None) -> bool:
        has_had_few = thread is not None and self._by_thread[thread.number] < _LEAST_OF_A_THREAD
        most = _MOST_ACCESSES * (1 + has_had_few)
        return self._accesses < most and len(self._scheduler.threads) > 1

    def use(self) -> ThreadUse:
        conflicts = sum(len(self._users[name]) > 1 for name in self._written)
        return {"accesses": self._accesses, "conflicts": conflicts}

    def choose(self, runnable: Sequence[ScheduledThread]) -> ScheduledThread:
        """Return the thread that goes on when the holder waits."""
        choices = [thread for thread in runnable if thread not in self._held_back] or runnable
        self._choices += len(choices) > 1
        return choices[int(_fraction(self._salt, self._choices) * len(choices))]

    def before_acquire(self, frame: FrameType) -> None:
        code = frame.f_code
        if self._is_watched(self._scheduler.current()) and self._watches(code.co_filename):
            self._before_access(Access(site_of(code, "lock"), "lock", "a lock", True), frame)

    def _before_access(self, access: Access, frame: FrameType) -> None:
        scheduler = self._scheduler
        thread = scheduler.current()
        if thread is None or imports_under_way:
            return
        self._accesses += 1
        self._by_thread[thread.number] += 1
        if not self._is_watched(thread):
            self._hooks.stop()
            return
        if thread is not scheduler.holder:
            scheduler.switch()
        self._in_this_turn += 1
        # One that goes on for longer may be waiting for a sleep to end, and must seem stalled.
        if self._in_this_turn <= _LONGEST_TURN:
            scheduler.note_progress()
        key = thread.number, access.site
        visit = self._visits[key] = self._visits.get(key, 0) + 1
        weight = self._weight(thread, access) * min(1, _VISITS_AT_FULL_WEIGHT / visit)
        left = self._left.get(thread.number, self._first_threshold) - weight
        is_due = left < 0
        if is_due:
            left = _LATER_THRESHOLDS * self._range * _fraction(self._salt, *key, visit)
        self._left[thread.number] = left
        is_overdue = self._in_this_turn % _LONGEST_TURN == 0
        others = scheduler.runnable() if is_due or is_overdue else []
        if not is_overdue:
            ahead = [other for other in others if other not in self._held_back]
            others = ahead if ahead or self._is_strict else others
        name = f"{thread.number}:{access.site}:{visit}" if others and is_due else None
        is_allowed = self.observer is None or self.observer(thread, access, frame, name)
        if others and (is_allowed or is_overdue):
            if thread.number:
                self._held_back.add(thread)
            scheduler.switch(others[int(_fraction(self._salt, visit, access.site) * len(others))])
            self._held_back.discard(thread)

    def _weight(self, thread: ScheduledThread, access: Access) -> float:
        """Note an access, and return how likely a switch in front of it is to matter."""
        name, number = access.name, thread.number
        self._users.setdefault(name, set()).add(number)
        is_after_write = number in self._has_just_written
        if access.kind == "write":
            self._written.add(name)
            self._has_just_written.add(number)
        elif access.kind != "variable":
            self._has_just_written.discard(number)
        weight = 1.0 if is_after_write or name in self._written else _WEIGHTS[access.kind]
        return weight if number or self._preempts_main else 0.0
