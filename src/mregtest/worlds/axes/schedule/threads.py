"""The order in which threads and the tasks of thread pools start."""

import _thread
import itertools
import re
import threading
from _thread import get_ident
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from types import FrameType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

from mregtest.interpreter import cpython_names
from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.interpreter.test_files import is_test_file
from mregtest.worlds.axes.clock.timeline import TimelineThread
from mregtest.worlds.axes.schedule.accesses import is_watched
from mregtest.worlds.axes.schedule.child_processes import ProcessStarts
from mregtest.worlds.axes.schedule.completion import CompletionOrder, rank
from mregtest.worlds.axes.schedule.event_loops import EventLoopOrders
from mregtest.worlds.axes.schedule.locks import patch_locks
from mregtest.worlds.axes.schedule.preemption import Preemption, SwitchObserver
from mregtest.worlds.axes.schedule.scheduler import ScheduledThread, Scheduler
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisHooks
from mregtest.worlds.thread_use import ThreadUse
from mregtest.worlds.world import Draw

# Only this many starts in each call are steered, which bounds what a large pool pays.
_STEERED = 64
_LONG_NUMBER = re.compile(rb"\d{10,}")
_NATIVE_LOCK = cpython_names.lookup("threading:_allocate_lock")


class Schedule(AxisHooks):
    """The schedule axis in a process. Even when live, it tells the timeline of each thread."""

    def __init__(self, context: AxisContext, draw: Draw | None) -> None:
        self.switch_observer: SwitchObserver | None = None
        self._context = context
        self._timeline = context.timeline
        self._submitted: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._processes = ProcessStarts(context)
        self.event_loops = EventLoopOrders(context)
        self._scheduler: Scheduler | None = None
        self._preemption: Preemption | None = None
        self._watches: Callable[[str], bool] = is_watched
        self._is_in_a_call = False
        self._restart_counts()
        wrap(threading.Thread, "start", self._wrap_start)
        wrap(_thread, "start_new_thread", self._wrap_start_new_thread)
        if draw is not None:
            CompletionOrder(context, self._submitted).install()
            after_import("concurrent.futures._base", self._number_futures)
            after_import("concurrent.futures.thread", self._patch_executor)
            after_import("multiprocessing.pool", self._patch_pool)

    @property
    def preempts(self) -> bool:
        """Whether this process follows one of the further schedules."""
        draw = self._context.draws["schedule"]
        return draw is not None and draw.preempts

    def begin(self) -> None:
        self._is_in_a_call = True
        self._restart_counts()
        self._processes.begin()
        self.event_loops.begin()
        if self._scheduler is not None:
            self._scheduler.begin()
            self._begin_preemption(self._scheduler)

    def forked(self, *, by_user: bool) -> None:
        if self._scheduler is not None:
            self._scheduler.forked()

    def shake(self, draw: Draw) -> None:
        if self._context.world.varies("schedule") and not self.preempts:
            self.follow(draw)

    def follow(self, draw: Draw) -> None:
        """Take every order from another draw, from the next call on."""
        self._context.draws["schedule"] = draw

    def leave_tests_alone(self, root: str) -> None:
        """Preempt no thread in a test file, whose own counters and fakes are not under audit."""

        @cache
        def watches(filename: str) -> bool:
            inside = filename.removeprefix(root).rpartition("-packages")[2]
            return is_watched(filename) and not is_test_file(inside.lstrip("/\\"))

        self._watches = watches

    def is_exact(self) -> bool:
        """Return False if this call's threads ran in an order that the world did not choose."""
        if self._context.draws["schedule"] is None or not self._has_started_a_thread:
            return True
        return self._scheduler is not None and self._scheduler.is_exact

    def thread_use(self) -> ThreadUse | None:
        """Return what this call's threads did, or None if it ran in one thread."""
        if self._scheduler is None or not self._has_started_a_thread:
            return None
        return self._preemption.use() if self._preemption else {"accesses": 0, "conflicts": 0}

    def mask_idents(self, line: bytes) -> bytes:
        """Hide the identifiers of this call's threads, which are addresses in memory."""
        if not self._idents:
            return line
        return _LONG_NUMBER.sub(lambda found: b"0" if found[0] in self._idents else found[0], line)

    def _restart_counts(self) -> None:
        self._starts = itertools.count()
        self._tasks = itertools.count()
        self._numbers = itertools.count(1)
        self._choices = itertools.count()
        self._idents: set[bytes] = set()
        self._has_started_a_thread = False  # A task for a pool counts as one.

    def _scheduler_for_new_thread(self) -> Scheduler | None:
        """Return the scheduler, which is made when the first thread starts, if there can be one."""
        timeline = self._timeline
        # gevent and eventlet run their threads inside one of the system's, by their own scheduler.
        is_native = vars(threading)["_allocate_lock"] is _NATIVE_LOCK
        if timeline is None or self._context.draws["schedule"] is None or not is_native:
            return None
        if self._scheduler is None and get_ident() == timeline.main_thread.ident:
            timeline.turns = self._scheduler = Scheduler(self._context, self._choose)
            patch_locks(self._context, self._scheduler, self._before_acquire)
            self._begin_preemption(self._scheduler)
        return self._scheduler

    def _begin_preemption(self, scheduler: Scheduler) -> None:
        draw = self._context.draws["schedule"]
        if draw is not None and draw.preempts and self._is_in_a_call:
            preemption = self._preemption = self._preemption or Preemption(scheduler, self._watches)
            preemption.observer = self.switch_observer
            preemption.begin(draw)
            scheduler.overlaps_deadlines = True
            scheduler.after_wait = preemption.watch_this_thread
            preemption.watch_this_thread()

    def _before_acquire(self, frame: FrameType) -> None:
        if self._preemption is not None:
            self._preemption.before_acquire(frame)

    def _choose(self, runnable: Sequence[ScheduledThread]) -> ScheduledThread:
        """Return the thread that goes on. In the plain world it is the one that waited longest."""
        if self._preemption is not None:
            return self._preemption.choose(runnable)
        draw = self._context.draws["schedule"]
        if len(runnable) == 1 or draw is None or draw.plain or self._context.observer:
            return min(runnable, key=lambda thread: thread.waits_since)
        return runnable[draw.number("turn", next(self._choices)) % len(runnable)]

    def _wait_to_start(self, draw: Draw | None, ordinal: int) -> None:
        """In a thread or task that is about to start, wait until this world lets it."""
        if draw is None or draw.plain or ordinal >= _STEERED or self._timeline is None:
            return
        if not draw.preempts:
            self._timeline.take_turn(rank(draw, ordinal))
        elif self._scheduler is not None and self._scheduler.current():
            self._scheduler.switch()

    def _yield_to_started(self, draw: Draw | None, ordinal: int) -> None:
        """In the plain world, wait until the thread or task just started can go no further."""
        self._has_started_a_thread |= draw is not None
        if draw and draw.plain and ordinal < _STEERED and self._timeline:
            self._timeline.take_turn()
        elif self._preemption is not None:
            self._preemption.watch_this_thread()

    def _wrap_start(self, original: Function) -> Function:
        def start(thread: threading.Thread) -> None:
            if thread.ident is not None or not getattr(thread, "_initialized", False):
                original(thread)  # This raises the usual error.
                return
            exempt = self._context.is_exempt()
            draw = self._context.consult("schedule")
            # A pool's workers are all alike. Its tasks are steered instead.
            steered = not exempt and not _is_pool_thread(thread)
            ordinal = next(self._starts) if steered else _STEERED
            timeline = None if exempt else self._timeline
            scheduler = None if exempt else self._scheduler_for_new_thread()
            tracked = timeline.add(TimelineThread(thread.is_alive)) if timeline else None
            scheduled = (
                scheduler.add(tracked, next(self._numbers)) if scheduler and tracked else None
            )
            body = thread.run
            self._idents.add(b"%d" % get_ident())

            def finish() -> None:
                if timeline and tracked:
                    with timeline.lock:
                        timeline.finish(tracked)
                        if scheduler and scheduled:
                            scheduler.finish(scheduled)

            def run() -> None:
                patch.restore()
                self._idents.add(b"%d" % get_ident())
                if exempt:
                    self._context.exempt_threads.add(get_ident())
                if timeline and tracked:
                    timeline.enter(tracked)
                try:
                    if scheduler and scheduled:
                        scheduler.enter(scheduled)
                    self._wait_to_start(draw, ordinal)
                    body()
                finally:
                    self._context.exempt_threads.discard(get_ident())
                    finish()

            patch = assign(thread, "run", run)
            try:
                # `start` waits until the system runs the thread, which is no point for a switch.
                with scheduler.keeping_turn() if scheduler else nullcontext():
                    original(thread)
            except RuntimeError:
                patch.restore()
                finish()
                raise
            self._yield_to_started(draw, ordinal)

        return start

    def _wrap_start_new_thread(self, original: Function) -> Function:
        """Tell the timeline of the threads that bypass `threading`. They are not steered."""

        def start_new_thread(function: Function, *rest: Any) -> Any:
            timeline = self._timeline
            if self._context.is_exempt() or timeline is None or not callable(function):
                return original(function, *rest)
            self._context.touched.add("schedule")
            tracked = timeline.add(TimelineThread())

            def run(*args: Any, **kwargs: Any) -> None:
                timeline.enter(tracked)
                try:
                    function(*args, **kwargs)
                finally:
                    timeline.finish(tracked)

            try:
                return original(run, *rest)
            except (RuntimeError, TypeError):
                timeline.finish(tracked)
                raise

        return start_new_thread

    def _number_futures(self, base: Any) -> None:
        def wrap_init(original: Function) -> Function:
            def initialise(future: Any) -> None:
                original(future)
                # An instance of a subclass may not be hashable yet.
                with suppress(TypeError, AttributeError):
                    self._submitted[future] = next(self._tasks)

            return initialise

        wrap(base.Future, "__init__", wrap_init)

    def _patch_executor(self, module: Any) -> None:
        draws: WeakKeyDictionary[Any, Draw | None] = WeakKeyDictionary()

        def wrap_init(original: Function) -> Function:
            def initialise(item: Any, future: Any, *args: Any, **kwargs: Any) -> None:
                original(item, future, *args, **kwargs)
                draws[future] = self._context.consult("schedule")

            return initialise

        def wrap_run(original: Function) -> Function:
            def run(item: Any, *args: Any) -> Any:
                self._wait_to_start(
                    draws.get(item.future), self._submitted.get(item.future, _STEERED)
                )
                return original(item, *args)

            return run

        def wrap_submit(original: Function) -> Function:
            def submit(executor: Any, /, *args: Any, **kwargs: Any) -> Any:
                future = original(executor, *args, **kwargs)
                self._yield_to_started(draws.get(future), self._submitted.get(future, _STEERED))
                return future

            return submit

        wrap(module._WorkItem, "__init__", wrap_init)
        wrap(module._WorkItem, "run", wrap_run)
        wrap(module.ThreadPoolExecutor, "submit", wrap_submit)

    def _patch_pool(self, module: Any) -> None:
        def wrap_setup_queues(original: Function) -> Function:
            def setup_queues(pool: Any) -> None:
                original(pool)
                draw = self._context.consult("schedule")
                get, put = pool._inqueue.get, pool._quick_put
                ordinals: dict[int, int] = {}

                def put_task(task: Any) -> None:
                    ordinal = ordinals[id(task)] = next(self._tasks)
                    put(task)
                    self._yield_to_started(draw, ordinal)

                def get_task(*args: Any, **kwargs: Any) -> Any:
                    task = get(*args, **kwargs)
                    if task is not None:
                        self._wait_to_start(draw, ordinals.pop(id(task), _STEERED))
                    return task

                assign(pool, "_quick_put", put_task)
                assign(pool, "_inqueue", SimpleNamespace(get=get_task, put=put))

            return setup_queues

        wrap(module.ThreadPool, "_setup_queues", wrap_setup_queues)


def _is_pool_thread(thread: threading.Thread) -> bool:
    module = getattr(getattr(thread, "_target", None), "__module__", None)
    return module in ("concurrent.futures.thread", "multiprocessing.pool")
