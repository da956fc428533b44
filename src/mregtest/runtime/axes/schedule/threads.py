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
from mregtest.runtime.axes.clock.timeline import Timeline, TimelineThread
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.axes.schedule.completion import Completion, rank
from mregtest.runtime.axes.schedule.processes import Processes
from mregtest.runtime.patching import Function, after_import, wrap

# Only so many starts in each call are steered, which bounds what a large pool pays.
_STEERED = 64
_LONGEST_DELAY_US = 1500
_RACING_INTERVALS = (1e-5, 5e-5, 2e-4)
_ORDERLY_INTERVALS = (0.005, 0.001, 0.002, 0.01)


def _races(draw: Draw) -> bool:
    """Most runs start threads one by one, which repeats. Data races need them to overlap."""
    return draw.index % 3 == 2


class Schedule:
    def __init__(self, context: AxisContext, timeline: Timeline | None) -> None:
        self._context = context
        self._timeline = timeline
        self._submitted: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._processes = Processes(context)
        self.begin()
        wrap(threading.Thread, "start", self._starting)
        wrap(_thread, "start_new_thread", self._starting_bare)
        if draw := context.draws["schedule"]:
            self.follow(draw)
            Completion(context, timeline, self._submitted)
            after_import("concurrent.futures._base", self._number_futures)
            after_import("concurrent.futures.thread", self._patch_executor)
            after_import("multiprocessing.pool", self._patch_pool)

    def begin(self) -> None:
        self._starts = itertools.count()
        self._tasks = itertools.count()
        self._processes.begin()

    def follow(self, draw: Draw) -> None:
        self._context.draws["schedule"] = draw
        intervals = _RACING_INTERVALS if _races(draw) else _ORDERLY_INTERVALS
        sys.setswitchinterval(intervals[draw.index // 3 % len(intervals)])

    def _hold_back(self, draw: Draw | None, ordinal: int) -> None:
        """In a thread or task that is about to start, wait until this world lets it."""
        if draw is None or draw.plain or ordinal >= _STEERED:
            return
        if self._timeline is None or _races(draw):
            real.sleep(draw.number("delay", ordinal) % _LONGEST_DELAY_US / 1e6)
        else:
            self._timeline.take_turn(rank(draw, ordinal))

    def _give_way(self, draw: Draw | None, ordinal: int) -> None:
        """In the plain world, what was started runs as far as it can before its starter goes on."""
        if draw and draw.plain and ordinal < _STEERED and self._timeline:
            self._timeline.take_turn()

    def _starting(self, original: Function) -> Function:
        def start(thread: threading.Thread) -> None:
            if thread.ident is not None or not getattr(thread, "_initialized", False):
                original(thread)  # to raise its error
                return
            outside = self._context.is_outside()
            draw = self._context.consult("schedule")
            # A pool's workers are all alike. Its tasks are steered instead.
            steered = not outside and not _is_pool_thread(thread)
            ordinal = next(self._starts) if steered else _STEERED
            timeline = None if outside else self._timeline
            runner = timeline.add(TimelineThread(thread.is_alive)) if timeline else None
            body, own = thread.run, vars(thread).get("run")

            def restore() -> None:
                vars(thread).pop("run", None)
                if own is not None:
                    vars(thread)["run"] = own

            def run() -> None:
                restore()
                if outside:
                    self._context.outside.add(get_ident())
                if timeline and runner:
                    timeline.enter(runner)
                try:
                    self._hold_back(draw, ordinal)
                    body()
                finally:
                    self._context.outside.discard(get_ident())
                    if timeline and runner:
                        timeline.finish(runner)

            vars(thread)["run"] = run
            try:
                original(thread)
            except RuntimeError:
                restore()
                if timeline and runner:
                    timeline.finish(runner)
                raise
            self._give_way(draw, ordinal)

        return start

    def _starting_bare(self, original: Function) -> Function:
        """Threads that bypass `threading` are not steered, but time has to wait for them too."""

        def start_new_thread(function: Function, *rest: Any) -> Any:
            timeline = self._timeline
            if self._context.is_outside() or timeline is None or not callable(function):
                return original(function, *rest)
            self._context.touched.add("schedule")
            runner = timeline.add(TimelineThread())

            def run(*args: Any, **kwargs: Any) -> None:
                timeline.enter(runner)
                try:
                    function(*args, **kwargs)
                finally:
                    timeline.finish(runner)

            try:
                return original(run, *rest)
            except (RuntimeError, TypeError):
                timeline.finish(runner)
                raise

        return start_new_thread

    def _number_futures(self, base: Any) -> None:
        def numbering(original: Function) -> Function:
            def initialise(future: Any) -> None:
                original(future)
                with suppress(TypeError, AttributeError):  # a subclass may not be hashable yet
                    self._submitted[future] = next(self._tasks)

            return initialise

        wrap(base.Future, "__init__", numbering)

    def _patch_executor(self, module: Any) -> None:
        draws: WeakKeyDictionary[Any, Draw | None] = WeakKeyDictionary()

        def creating(original: Function) -> Function:
            def initialise(item: Any, future: Any, *args: Any, **kwargs: Any) -> None:
                original(item, future, *args, **kwargs)
                draws[future] = self._context.consult("schedule")

            return initialise

        def running(original: Function) -> Function:
            def run(item: Any, *args: Any) -> Any:
                self._hold_back(draws.get(item.future), self._submitted.get(item.future, _STEERED))
                return original(item, *args)

            return run

        def submitting(original: Function) -> Function:
            def submit(executor: Any, /, *args: Any, **kwargs: Any) -> Any:
                future = original(executor, *args, **kwargs)
                self._give_way(draws.get(future), self._submitted.get(future, _STEERED))
                return future

            return submit

        wrap(module._WorkItem, "__init__", creating)
        wrap(module._WorkItem, "run", running)
        wrap(module.ThreadPoolExecutor, "submit", submitting)

    def _patch_pool(self, module: Any) -> None:
        def steering(original: Function) -> Function:
            def setup_queues(pool: Any) -> None:
                original(pool)
                draw = self._context.consult("schedule")
                get, put = pool._inqueue.get, pool._quick_put
                ordinals: dict[int, int] = {}

                def put_task(task: Any) -> None:
                    ordinal = ordinals[id(task)] = next(self._tasks)
                    put(task)
                    self._give_way(draw, ordinal)

                def get_task(*args: Any, **kwargs: Any) -> Any:
                    task = get(*args, **kwargs)
                    if task is not None:
                        self._hold_back(draw, ordinals.pop(id(task), _STEERED))
                    return task

                pool._quick_put, pool._inqueue = put_task, SimpleNamespace(get=get_task, put=put)

            return setup_queues

        wrap(module.ThreadPool, "_setup_queues", steering)


def _is_pool_thread(thread: threading.Thread) -> bool:
    module = getattr(getattr(thread, "_target", None), "__module__", None)
    return module in ("concurrent.futures.thread", "multiprocessing.pool")
