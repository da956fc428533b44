"""Traces the calls that the code under audit makes to what the test supplied."""

from collections.abc import Callable
from sys import _getframe
from types import CoroutineType, FrameType, FunctionType, MethodType
from typing import Any

from mregtest.interpreter.patching import Function, after_import, wrap
from mregtest.trace.recording.call_out_rewriter import is_traced_call_out
from mregtest.trace.recording.events import Events

# A mock's method of one of these names is a logger's. So are `error` and `log` of a "log".
_LOG_METHODS = frozenset({"debug", "info", "warning", "warn", "exception", "critical"})


class CallOutTracer:
    """Gives the helpers that a test's own functions call as they start, and hooks into mocks.

    `on_patch` gets each value that a test puts in the place of another.
    """

    def __init__(self, events: Events, on_patch: Callable[[str, object], None]) -> None:
        self._events = events
        self._on_patch = on_patch
        # The id of the code of each sort key. A sort calls it in an order that does not last.
        self._sort_keys: set[int] = set()
        # The frames of a test's coroutines of which the package made tasks.
        self._task_frames: set[FrameType | None] = set()
        self.helpers: dict[str, Function] = {"called": self._called, "sort_key": self._sort_key}
        for module in ("unittest.mock", "mock.mock"):
            after_import(module, self._patch_mocks)
        events.tasks.on_task = self._on_task
        after_import("pytest", self._patch_monkeypatch)

    def end(self) -> None:
        self._sort_keys.clear()
        self._task_frames.clear()

    def _sort_key(self, key: Any) -> Any:
        function = key.__func__ if type(key) is MethodType else key
        if self._events.trace is not None and function is not None:
            self._sort_keys.add(
                id(function.__code__ if type(function) is FunctionType else function)
            )
        return key

    def _called(self, signature: tuple[str, ...], *arguments: object) -> None:
        """Trace a call of a test's function. `signature` is its name and those of the arguments."""
        events = self._events
        if events.trace is None:
            return
        frame = _getframe(1)
        caller = frame.f_back
        if caller is not None and caller.f_globals is frame.f_globals:
            return
        is_task = frame in self._task_frames
        self._task_frames.discard(frame)
        if (is_task or events.is_output(caller)) and not self._is_sort_key(frame.f_code, caller):
            self._add(signature[0], dict(zip(signature[1:], arguments, strict=True)))

    def _is_sort_key(self, callee: object, caller: FrameType | None) -> bool:
        if not self._sort_keys:
            return False
        return id(callee) in self._sort_keys or (
            caller is not None and id(caller.f_code) in self._sort_keys
        )

    def _add(self, name: str, arguments: dict[str, object]) -> None:
        trace = self._events.active_trace()
        if trace is not None and trace.traces_outputs:
            self._events.add(trace, "call", name, arguments)

    def _patch_mocks(self, module: Any) -> None:
        def wrap_call(usual: Function) -> Function:
            def call(mock: Any, /, *arguments: Any, **options: Any) -> Any:
                if self._events.trace is not None:
                    self._mock_called(mock, _getframe(1), arguments, options)
                return usual(mock, *arguments, **options)

            return call

        def wrap_enter(usual: Function) -> Function:
            def enter(patcher: Any) -> Any:
                value = usual(patcher)
                self._on_patch(str(patcher.attribute), value)
                return value

            return enter

        wrap(module.CallableMixin, "__call__", wrap_call)
        wrap(module._patch, "__enter__", wrap_enter)

    def _mock_called(
        self, mock: Any, caller: FrameType, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> None:
        if not self._events.is_output(caller) or self._is_sort_key(mock, caller):
            return
        name = str(mock._extract_mock_name())
        owner, _, method = name.rpartition(".")
        is_log = method in _LOG_METHODS or (method in ("error", "log") and "log" in owner.lower())
        if is_traced_call_out(method) and not is_log:
            self._add(name, {"args": arguments, **options} if arguments else options)

    def _patch_monkeypatch(self, pytest: Any) -> None:
        def wrap_setattr(usual: Function) -> Function:
            def set_attribute(patcher: Any, target: Any, *rest: Any, **options: Any) -> None:
                usual(patcher, target, *rest, **options)
                if isinstance(target, str) and rest:
                    self._on_patch(target.rpartition(".")[2], rest[0])
                elif len(rest) > 1:
                    self._on_patch(rest[0], rest[1])

            return set_attribute

        wrap(pytest.MonkeyPatch, "setattr", wrap_setattr)

    def _on_task(self, task: Any) -> None:
        events, coroutine = self._events, task.get_coro()
        if events.trace is not None and type(coroutine) is CoroutineType:
            frame = coroutine.cr_frame
            is_foreign = frame is not None and events.callers.nearest(frame) is frame
            if is_foreign and not events.is_package(frame) and events.is_output(_getframe()):
                self._task_frames.add(frame)
