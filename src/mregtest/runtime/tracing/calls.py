"""Traces what the code under audit returns, yields or raises to callers outside it."""

import atexit
import gc
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import _lru_cache_wrapper, cache, wraps
from sys import _getframe
from types import CoroutineType, FrameType
from typing import Any

from mregtest.model.layout import is_test_file
from mregtest.runtime.library_files import is_library
from mregtest.runtime.tracing.assertions import without_explanation
from mregtest.runtime.tracing.builtin_namespace import hit, installed_helpers, set_helpers

Sink = Callable[[str, object], None]

# A stress test can make millions of calls. Past either limit, only its outcome is compared.
MOST_EVENTS = 5_000
MOST_BYTES = 2 << 20


@cache
def _only_passes_calls_on(filename: str) -> bool:
    """A library frame between two frames of the package does not make a call an outside one."""
    if filename.startswith("<"):
        return not filename.startswith("<doctest")
    return is_library(filename) and not is_test_file(filename.rpartition("-packages")[2][1:])


class CallTracer:
    """Only the test's own thread is traced: the order of other threads' events is a race."""

    def __init__(self) -> None:
        self.sink: Sink | None = None
        self._thread = get_ident()
        self._events = self._bytes = 0
        self.is_cut = False
        self._busy = False
        self._collecting = False
        self._inside: dict[object, dict[str, Any]] = {}
        atexit.register(self._outlive_builtins)
        gc.callbacks.append(self._on_collection)
        self._tracers = {event: self._passing(event) for event in ("return", "yield")}
        set_helpers(
            {
                **self._tracers,
                "enter": self._enter,
                "cached": self._cached,
                "made": self._made,
                "raise": self._raised,
                "delegate": self._delegate,
            }
        )

    def begin(self) -> None:
        self._events = self._bytes = 0
        self.is_cut = False
        set_helpers(self._tracers)

    def spend(self, size: int) -> None:
        """Count an event of this many bytes against the test's limits."""
        self._events += 1
        self._bytes += size
        if self._events >= MOST_EVENTS or self._bytes >= MOST_BYTES:
            self.sink, self.is_cut = None, True
            # An empty dict's `get` hands its second argument back with no Python frame.
            set_helpers(dict.fromkeys(self._tracers, {}.get))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the calls that this thread makes meanwhile out of the trace."""
        if self._busy or get_ident() != self._thread:
            yield
            return
        self._busy = True
        try:
            yield
        finally:
            self._busy = False

    def _outlive_builtins(self) -> None:
        """At exit the interpreter takes back its builtins before the last finalisers run."""
        helpers = installed_helpers()
        for namespace in self._inside.values():
            namespace.update(helpers)

    def _on_collection(self, phase: str, info: object) -> None:
        # Finalisers and weak reference callbacks run whenever the collector happens to.
        self._collecting = phase == "start"

    def _enter(self, probe: str) -> None:
        namespace = _getframe(1).f_globals
        self._inside[namespace.get("__name__")] = namespace
        hit(probe)

    def _passing(self, event: str) -> Callable[[str, Any], Any]:
        inside = self._inside.get

        def passing(name: str, value: Any) -> Any:
            if self.sink is not None and (caller := _getframe(1).f_back) is not None:
                namespace = caller.f_globals
                if inside(namespace.get("__name__")) is not namespace:
                    self._emit(caller, event, name, value)
            return value

        return passing

    def _cached(self, name: str, decorator: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A cache hands its caller a value without running the function that would trace it."""

        def decorate(function: Any) -> Any:
            cached = decorator(function)
            if type(cached) is not _lru_cache_wrapper:
                return cached

            @wraps(cached)
            def call(*arguments: Any, **options: Any) -> Any:
                events = self._events
                value = cached(*arguments, **options)
                if self.sink is not None and self._events == events:
                    self._emit(_getframe(1), "return", name, value)
                return value

            methods = {it: getattr(cached, it) for it in ("cache_info", "cache_clear")}
            vars(call).update(methods, __wrapped__=function)
            return call

        return decorate

    def _made(self, name: str, instance: object) -> None:
        if self.sink is not None and (caller := self._outside(_getframe(1).f_back)):
            try:
                state = object.__getattribute__(instance, "__dict__")
            except AttributeError:
                state = {}
            public = {key: value for key, value in state.items() if str(key)[:1] != "_"}
            self._emit(caller, "return", name, public)

    def _raised(self, name: str) -> None:
        error = sys.exception()
        if error is None or self.sink is None or isinstance(error, GeneratorExit | MemoryError):
            return
        self._emit(_getframe(1).f_back, "raise", name, without_explanation(error))

    def _delegate(self, name: str, source: Any) -> Any:
        if self.sink is None or type(source) is CoroutineType:
            return source
        return _Relay(self, name, iter(source))

    def relayed(self, name: str, value: object) -> None:
        """Called by a relay's method, below the frame that holds the `yield from`."""
        if self.sink is not None:
            self._emit(_getframe(2).f_back, "yield", name, value)

    def _outside(self, frame: FrameType | None) -> FrameType | None:
        while frame is not None:
            namespace = frame.f_globals
            if self._inside.get(namespace.get("__name__")) is namespace:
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
        sink = self.sink
        if sink is None or self._busy or self._collecting or get_ident() != self._thread:
            return
        if self._outside(caller) is not None:
            self._busy = True
            try:
                sink(event, {name: value})
            finally:
                self._busy = False


class _Relay:
    """Stands between `yield from` and its source, whose items would otherwise pass unseen."""

    def __init__(self, call_tracer: CallTracer, name: str, source: Iterator[Any]) -> None:
        self._call_tracer = call_tracer
        self._name = name
        self._source: Any = source

    def __iter__(self) -> "_Relay":
        return self

    def __next__(self) -> Any:
        value = next(self._source)
        self._call_tracer.relayed(self._name, value)
        return value

    def send(self, sent: object) -> Any:
        value = self._source.send(sent)
        self._call_tracer.relayed(self._name, value)
        return value

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)
