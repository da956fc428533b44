"""The order in which threads and the tasks of thread pools start."""

import _thread
import itertools
import sys
import threading
from _thread import get_ident
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

from mregtest.model.world import Draw
from mregtest.runtime import real
from mregtest.runtime.axes.clock.timeline import TimelineThread
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.axes.interface import AxisHooks
from mregtest.runtime.axes.schedule.completion import CompletionOrder, rank
from mregtest.runtime.axes.schedule.processes import ProcessStarts
from mregtest.runtime.patching import Function, after_import, assign, wrap

# Only this many starts in each call are steered, which bounds what a large pool pays.
_STEERED = 64
_LONGEST_DELAY_US = 1500
# These are values for `sys.setswitchinterval`.
_RACING_INTERVALS = (1e-5, 5e-5, 2e-4)
_ORDERLY_INTERVALS = (0.005, 0.001, 0.002, 0.01)


def _races(draw: Draw) -> bool:
    """Return True in the runs whose threads overlap. The others start threads one by one."""
    return draw.index % 3 == 2


class Schedule(AxisHooks):
    """The schedule axis in a process. Even when live, it tells the timeline of each thread."""

    def __init__(self, context: AxisContext, draw: Draw | None) -> None:
        self._context = context
        self._timeline = context.timeline
        self._submitted: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._processes = ProcessStarts(context)
        self.begin()
        wrap(threading.Thread, "start", self._wrap_start)
        wrap(_thread, "start_new_thread", self._wrap_start_new_thread)
        if draw is not None:
            self._follow(draw)
            CompletionOrder(context, self._submitted).install()
            after_import("concurrent.futures._base", self._number_futures)
            after_import("concurrent.futures.thread", self._patch_executor)
            after_import("multiprocessing.pool", self._patch_pool)

    def begin(self) -> None:
        self._starts = itertools.count()
        self._tasks = itertools.count()
        self._processes.begin()

    def shake(self, draw: Draw) -> None:
        if self._context.world.varies("schedule"):
            self._follow(draw)

    def _follow(self, draw: Draw) -> None:
        self._context.draws["schedule"] = draw
        intervals = _RACING_INTERVALS if _races(draw) else _ORDERLY_INTERVALS
        sys.setswitchinterval(intervals[draw.index // 3 % len(intervals)])

    def _wait_to_start(self, draw: Draw | None, ordinal: int) -> None:
        """In a thread or task that is about to start, wait until this world lets it."""
        if draw is None or draw.plain or ordinal >= _STEERED:
            return
        if self._timeline is None or _races(draw):
            real.sleep(draw.number("delay", ordinal) % _LONGEST_DELAY_US / 1e6)
        else:
            self._timeline.take_turn(rank(draw, ordinal))

    def _yield_to_started(self, draw: Draw | None, ordinal: int) -> None:
        """In the plain world, wait until the thread or task just started can go no further."""
        if draw and draw.plain and ordinal < _STEERED and self._timeline:
            self._timeline.take_turn()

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
            tracked = timeline.add(TimelineThread(thread.is_alive)) if timeline else None
            body = thread.run

            def run() -> None:
                patch.restore()
                if exempt:
                    self._context.exempt_threads.add(get_ident())
                if timeline and tracked:
                    timeline.enter(tracked)
                try:
                    self._wait_to_start(draw, ordinal)
                    body()
                finally:
                    self._context.exempt_threads.discard(get_ident())
                    if timeline and tracked:
                        timeline.finish(tracked)

            patch = assign(thread, "run", run)
            try:
                original(thread)
            except RuntimeError:
                patch.restore()
                if timeline and tracked:
                    timeline.finish(tracked)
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
