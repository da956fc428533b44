"""Notes who makes each asyncio task, since the event loop and not its maker will call it."""

from collections.abc import Callable
from sys import _getframe
from types import CoroutineType, FrameType
from typing import Any, Literal
from weakref import WeakKeyDictionary, WeakSet

from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.trace.recording.callers import Callers

# Who gets a function's result. The event loop drops that of a callback, and keeps that of a task
# for whoever awaits it, so the order in which tasks end does not show. A module is imported only
# by the first test that needs it.
Receiver = Literal["package", "test", "loop", "task", "import"]


class Tasks:
    """The tasks that were made by the code under audit, or beside another that is running."""

    def __init__(self, callers: Callers) -> None:
        self.on_task: Callable[[Any], None] = lambda task: None  # Hears of each new task.
        self._callers = callers
        self._by_package: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
        self._running_loop: Callable[[], Any] = lambda: None
        self._current_task: Callable[[Any], Any] = lambda loop: None

    def follow(self, is_package: Callable[[FrameType], bool], trace_format: int) -> None:
        """Start to note tasks. Before format 3, all that went to a loop was the test's."""

        def on_task(loop: Any, task: Any) -> None:
            self.on_task(task)
            frame = _getframe()
            by_package = is_package(frame) or self.receiver(frame) == "package"
            if by_package or loop.is_running():
                self._by_package[task] = by_package

        def patch(asyncio: Any) -> None:
            if trace_format > 2:
                self._running_loop = asyncio._get_running_loop
                self._current_task = asyncio.current_task
                _listen_for_tasks(asyncio.AbstractEventLoop, on_task)
            else:
                _listen_for_tasks(asyncio.BaseEventLoop, on_task)

        after_import("asyncio", patch)

    def receiver(self, frame: FrameType | None) -> Receiver | None:
        """Return who gets a result that goes to this frame, or None if no loop is in between."""
        if (loop := self._running_loop()) is None:
            return None
        if (task := self._current_task(loop)) is None:
            return None if self._callers.nearest(frame) is frame else "loop"
        coroutine = task.get_coro()
        if task not in self._by_package or type(coroutine) is not CoroutineType:
            return None
        loop_frame = coroutine.cr_frame and coroutine.cr_frame.f_back
        if self._callers.nearest(frame, until=loop_frame) is not None:
            return None
        return "package" if self._by_package[task] else "task"


def _listen_for_tasks(base: Any, listener: Callable[[Any, Any], None]) -> None:
    """Call `listener` with the loop and the task, whenever a loop of this class has made one."""
    wrapped: WeakSet[Function] = WeakSet()

    def wrap_create_task(usual: Function) -> Function:
        def create_task(loop: Any, /, *arguments: Any, **options: Any) -> Any:
            listener(loop, task := usual(loop, *arguments, **options))
            return task

        wrapped.add(create_task)
        return create_task

    def patch(loop_class: Any) -> None:
        if loop_class.create_task not in wrapped:
            wrap(loop_class, "create_task", wrap_create_task)
        for subclass in loop_class.__subclasses__():
            patch(subclass)

    patch(base)
    assign(base, "__init_subclass__", classmethod(patch))
