"""Traces what the code under audit returns, yields or raises to callers outside it."""

import atexit
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from sys import _getframe
from types import CoroutineType, FrameType
from typing import Any

from mregtest.interpreter import cpython_names
from mregtest.interpreter.builtin_namespace import hit, installed_helpers, set_helpers
from mregtest.interpreter.rewritten_asserts import without_explanation
from mregtest.trace.recording.events import Events

_CACHE_WRAPPER = cpython_names.lookup("functools:_lru_cache_wrapper")


def _ignore(*arguments: object) -> None:
    pass


class CallTracer:
    """Installs the helpers that instrumented functions call with their results."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._audited_modules = events.callers.audited_modules
        # What must be done when the function of a frame ends, before its result is traced.
        self.at_end: dict[FrameType, Callable[[], None]] = {}
        atexit.register(self._keep_helpers_at_exit)
        set_helpers(
            {
                "return": self._value_tracer("return"),
                "yield": self._value_tracer("yield"),
                "enter": self._enter,
                "cached": self._cached,
                "made": self._made,
                "raise": self._raised,
                "exhausted": self._exhausted,
                "delegate": self._delegate,
                # A process with no `Tracer` may still be sent the code of tests.
                "handed": _ignore,
                "called": _ignore,
                "sort_key": lambda key: key,
            }
        )

    def _keep_helpers_at_exit(self) -> None:
        """Copy the helpers into each module under audit.

        At exit the interpreter resets its builtins before the last finalisers run.
        """
        helpers = installed_helpers()
        for namespace in self._audited_modules.values():
            namespace.update(helpers)

    def _enter(self, probe: str) -> None:
        """Register the calling module as one under audit, and report its probe."""
        namespace = _getframe(1).f_globals
        self._audited_modules[namespace.get("__name__")] = namespace
        hit(probe)

    def _value_tracer(self, event: str) -> Callable[[str, Any], Any]:
        """Return the helper that traces a returned or yielded value and passes it on.

        It runs for every result, so it rules out calls within the package before anything else.
        """
        audited_module, events = self._audited_modules.get, self._events
        at_end = self.at_end if event == "return" else {}

        def trace_value(name: str, value: Any) -> Any:
            try:
                namespace = _getframe(2).f_globals
            except ValueError:  # The function has no caller in Python.
                return value
            if audited_module(namespace.get("__name__")) is not namespace and events.trace:
                if at_end:
                    self._end(_getframe(1))
                self._emit(_getframe(2), event, name, value)
            return value

        return trace_value

    def _cached(self, name: str, decorator: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Wrap a caching decorator, so that a result from the cache is traced like any other."""

        def decorate(function: Any) -> Any:
            cached = decorator(function)
            if type(cached) is not _CACHE_WRAPPER:
                return cached

            @wraps(cached)
            def call(*arguments: Any, **options: Any) -> Any:
                thread = self._events.thread
                results = thread.results
                value = cached(*arguments, **options)
                if self._events.trace is not None and thread.results == results:
                    self._emit(_getframe(1), "return", name, value)
                return value

            methods = {method: getattr(cached, method) for method in ("cache_info", "cache_clear")}
            vars(call).update(methods, __wrapped__=function)
            return call

        return decorate

    def _made(self, name: str, instance: object) -> None:
        """Trace the public attributes of an instance as the result of its `__init__`."""
        trace = self._events.trace
        if trace is None or self._events.is_package(caller := _getframe(1).f_back):
            return
        self._end(_getframe(1))
        try:
            state = object.__getattribute__(instance, "__dict__")
        except AttributeError:
            state = {}
        public = [pair for pair in state.items() if str(pair[0])[:1] != "_"]
        self._emit(caller, "return", name, dict(trace.encoder.as_attributes(instance, public)))

    def _raised(self, name: str) -> None:
        """Trace the exception that is leaving a function."""
        error = sys.exception()
        if error is None or self._events.trace is None:
            return
        if isinstance(error, GeneratorExit | MemoryError):
            self.at_end.pop(_getframe(1), None)
            return
        self._end(_getframe(1))
        self._emit(_getframe(1).f_back, "raise", name, without_explanation(error))

    def _exhausted(self) -> None:
        """Note that a generator has run off its end."""
        if self.at_end:
            self._end(_getframe(1))

    def _end(self, frame: FrameType) -> None:
        if (action := self.at_end.pop(frame, None)) is not None:
            action()

    def _delegate(self, name: str, source: Any) -> Any:
        """Return what a `yield from` should read in place of `source`."""
        if self._events.trace is None or type(source) is CoroutineType:
            return source
        return _TracedIterator(self, name, iter(source))

    def trace_delegated(self, name: str, value: object) -> None:
        """Trace an item of a `yield from`, whose frame is two above this one."""
        if self._events.trace is not None:
            self._emit(_getframe(2).f_back, "yield", name, value)

    def _emit(self, caller: FrameType | None, event: str, name: str, value: object) -> None:
        """Add a result to the trace if it goes to an outside caller."""
        events = self._events
        if (trace := events.active_trace()) is None:
            return
        if (receiver := events.receiver(caller)) in ("test", "task"):
            events.thread.results += 1
            events.add(trace, event, name, value, ordered=receiver == "test")


class _TracedIterator:
    """Wraps the source of a `yield from`, whose items would otherwise not be traced."""

    def __init__(self, call_tracer: CallTracer, name: str, source: Iterator[Any]) -> None:
        self._call_tracer = call_tracer
        self._name = name
        self._source: Any = source

    def __iter__(self) -> "_TracedIterator":
        return self

    def __next__(self) -> Any:
        value = next(self._source)
        self._call_tracer.trace_delegated(self._name, value)
        return value

    def send(self, sent: object) -> Any:
        value = self._source.send(sent)
        self._call_tracer.trace_delegated(self._name, value)
        return value

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)
