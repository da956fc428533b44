"""Traces what the code under audit returns, yields or raises to callers outside it."""

import atexit
import gc
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from sys import _getframe
from types import CoroutineType, FrameType
from typing import Any

from mregtest.model.layout import is_test_file
from mregtest.runtime import cpython
from mregtest.runtime.library_files import is_library
from mregtest.runtime.tracing.assertions import without_explanation
from mregtest.runtime.tracing.builtin_namespace import hit, installed_helpers, set_helpers

# Takes the kind of an event, such as "return", and its value.
Sink = Callable[[str, object], None]

# A stress test can make millions of calls. Past either limit, only its outcome is compared.
MOST_EVENTS = 5_000
MOST_BYTES = 2 << 20

_CACHE_WRAPPER = cpython.lookup("functools:_lru_cache_wrapper")


@cache
def _only_passes_calls_on(filename: str) -> bool:
    """Return True for a library's or generated code, which does not count as a caller.

    A call from the package through a library and back into the package is not an outside call.
    """
    if filename.startswith("<"):
        return not filename.startswith("<doctest")
    return is_library(filename) and not is_test_file(filename.rpartition("-packages")[2][1:])


class CallTracer:
    """Installs the helpers that instrumented functions call with their results.

    While `sink` is set, it gets each result that leaves the code under audit. Only the test's own
    thread is traced, because the order of other threads' events is a race.
    """

    def __init__(self) -> None:
        self.sink: Sink | None = None
        self._thread = get_ident()
        self._events = self._bytes = 0
        self.is_cut = False  # Whether the test passed a limit, so that its trace stops short.
        self._paused = False
        self._collecting = False
        # The globals of each module under audit that has run, by the module's name.
        self._audited_modules: dict[object, dict[str, Any]] = {}
        atexit.register(self._keep_helpers_at_exit)
        gc.callbacks.append(self._on_collection)
        self._value_tracers = {event: self._value_tracer(event) for event in ("return", "yield")}
        set_helpers(
            {
                **self._value_tracers,
                "enter": self._enter,
                "cached": self._cached,
                "made": self._made,
                "raise": self._raised,
                "delegate": self._delegate,
            }
        )

    def begin(self) -> None:
        """Start a test, with nothing yet counted against its limits."""
        self._events = self._bytes = 0
        self.is_cut = False
        set_helpers(self._value_tracers)

    def spend(self, size: int) -> None:
        """Count an event of this many bytes against the test's limits."""
        self._events += 1
        self._bytes += size
        if self._events >= MOST_EVENTS or self._bytes >= MOST_BYTES:
            self.sink, self.is_cut = None, True
            # An empty dict's `get` returns its second argument, and costs no Python frame.
            set_helpers(dict.fromkeys(self._value_tracers, {}.get))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the calls that this thread makes meanwhile out of the trace."""
        if self._paused or get_ident() != self._thread:
            yield
            return
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def _keep_helpers_at_exit(self) -> None:
        """Copy the helpers into each module under audit.

        At exit the interpreter resets its builtins before the last finalisers run.
        """
        helpers = installed_helpers()
        for namespace in self._audited_modules.values():
            namespace.update(helpers)

    def _on_collection(self, phase: str, info: object) -> None:
        """Note whether the garbage collector is running, so that nothing is traced meanwhile."""
        # Finalisers and weak reference callbacks run whenever the collector happens to.
        self._collecting = phase == "start"

    def _enter(self, probe: str) -> None:
        """Register the calling module as one under audit, and report its probe."""
        namespace = _getframe(1).f_globals
        self._audited_modules[namespace.get("__name__")] = namespace
        hit(probe)

    def _value_tracer(self, event: str) -> Callable[[str, Any], Any]:
        """Return the helper that traces a returned or yielded value and passes it on.

        It runs for every result, so it rules out calls within the package before anything else.
        """
        audited_module = self._audited_modules.get

        def trace_value(name: str, value: Any) -> Any:
            if self.sink is not None and (caller := _getframe(1).f_back) is not None:
                namespace = caller.f_globals
                if audited_module(namespace.get("__name__")) is not namespace:
                    self._emit(caller, event, name, value)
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
                events = self._events
                value = cached(*arguments, **options)
                if self.sink is not None and self._events == events:
                    self._emit(_getframe(1), "return", name, value)
                return value

            methods = {method: getattr(cached, method) for method in ("cache_info", "cache_clear")}
            vars(call).update(methods, __wrapped__=function)
            return call

        return decorate

    def _made(self, name: str, instance: object) -> None:
        """Trace the public attributes of an instance as the result of its `__init__`."""
        if self.sink is not None and (caller := self._outside_caller(_getframe(1).f_back)):
            try:
                state = object.__getattribute__(instance, "__dict__")
            except AttributeError:
                state = {}
            public = {key: value for key, value in state.items() if str(key)[:1] != "_"}
            self._emit(caller, "return", name, public)

    def _raised(self, name: str) -> None:
        """Trace the exception that is leaving a function."""
        error = sys.exception()
        if error is None or self.sink is None or isinstance(error, GeneratorExit | MemoryError):
            return
        self._emit(_getframe(1).f_back, "raise", name, without_explanation(error))

    def _delegate(self, name: str, source: Any) -> Any:
        """Return what a `yield from` should read in place of `source`."""
        if self.sink is None or type(source) is CoroutineType:
            return source
        return _TracedIterator(self, name, iter(source))

    def trace_delegated(self, name: str, value: object) -> None:
        """Trace an item of a `yield from`, whose frame is two above this one."""
        if self.sink is not None:
            self._emit(_getframe(2).f_back, "yield", name, value)

    def _outside_caller(self, frame: FrameType | None) -> FrameType | None:
        """Return the nearest frame that counts as a caller, or None if it is under audit."""
        while frame is not None:
            namespace = frame.f_globals
            if self._audited_modules.get(namespace.get("__name__")) is namespace:
                return None
            # Reading `f_code` raises an audit event, so the module's own file is asked first.
            file = namespace.get("__file__")
            passes = type(file) is str and _only_passes_calls_on(file)
            if not passes and not _only_passes_calls_on(frame.f_code.co_filename):
                return frame
            if (caller := frame.f_back) is None:
                return frame
            frame = caller
        return None

    def _emit(self, caller: FrameType | None, event: str, name: str, value: object) -> None:
        """Send an event to the sink if it goes to an outside caller.

        The tracer is paused meanwhile, since encoding the value may call the code under audit.
        """
        sink = self.sink
        if sink is None or self._paused or self._collecting or get_ident() != self._thread:
            return
        if self._outside_caller(caller) is not None:
            self._paused = True
            try:
                sink(event, {name: value})
            finally:
                self._paused = False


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
