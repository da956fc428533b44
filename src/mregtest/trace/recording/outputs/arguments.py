"""Traces the changes that the code under audit makes to what it was handed."""

import gc
import marshal
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from sys import _getframe, getrefcount
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any, NamedTuple

from mregtest.trace.encoding import raw
from mregtest.trace.private_names import MARK, marked_if_private
from mregtest.trace.recording.calls import CallTracer
from mregtest.trace.recording.changed_parts import UNCHANGED, changed_parts
from mregtest.trace.recording.events import Events
from mregtest.trace.recording.outputs.streams import StreamWatcher, is_stream
from mregtest.trace.recording.outputs.written_files import FileWatcher
from mregtest.trace.recording.test_trace import TestTrace
from mregtest.trace.tree import Tree

_EVENT = "changed"
# These are ids, since hashing a class could run its metaclass's code.
_UNCHANGING = frozenset(map(id, (int, float, complex, bool, bytes, NoneType, type, FunctionType)))
_BUILT_IN_CONTAINERS = (list, dict, set, tuple)
_COLLECTORS = (list, dict, set, deque, bytearray)
_QUEUES = {"queue.Queue": "queue", "asyncio.queues.Queue": "_queue"}  # Where each keeps its items.
_OLDEST_GENERATION = 2
_INSIDE = ("package", "loop", "import")


class _Snapshot(NamedTuple):
    """An argument, and what it held at some time."""

    function: str
    parameter: str
    value: Any
    # Plain data is marshalled, which is many times faster than encoding. Other values are encoded.
    marshalled: bytes | None
    tree: Tree


class ArgumentWatcher:
    """Compares each argument of an outside call before and after that call.

    A container that is handed over to be filled later is compared when the test ends. That is one
    which is empty, or whose method, such as `append`, is the argument.
    """

    def __init__(
        self, events: Events, calls: CallTracer, files: FileWatcher, streams: StreamWatcher
    ) -> None:
        self._events = events
        self._calls = calls
        self._files = files
        self._streams = streams
        self._audited_module = events.callers.audited_modules.get
        self._collectors: dict[int, _Snapshot] = {}
        gc.callbacks.append(self._release_unused)

    def on_call(self, signature: tuple[str, ...], *values: Any) -> None:
        """Look at the arguments of a function that starts. `signature` names it, and then them."""
        try:
            namespace = _getframe(2).f_globals
        except ValueError:  # The function has no caller in Python.
            return
        if self._audited_module(namespace.get("__name__")) is namespace:
            return
        trace = (events := self._events).active_trace()
        if trace is None or not trace.traces_outputs or events.receiver(_getframe(2)) in _INSIDE:
            return
        self._streams.watch_standard_streams()
        snapshots = []
        events.thread.is_paused = True
        try:
            for parameter, value in _named(signature[1:], values):
                if type(value) is str:
                    self._files.watch_if_path(value)
                elif id(type(value)) in _UNCHANGING or (type(value) is tuple and not value):
                    continue
                elif snapshot := self._watch(trace, signature[0], parameter, value):
                    snapshots.append(snapshot)
        finally:
            events.thread.is_paused = False
        if snapshots:
            self._calls.at_end[_getframe(1)] = partial(self._after_call, trace, snapshots)

    def watch_supplied(self, name: str, value: object) -> None:
        """Watch a stream or a container's method that a test has put in another's place."""
        trace = self._events.active_trace()
        is_watched = type(value) is BuiltinMethodType or is_stream(type(value))
        if trace is not None and trace.traces_outputs and is_watched:
            with self._events.paused():
                self._watch(trace, name, name, value)

    def _watch(
        self, trace: TestTrace, function: str, parameter: str, value: Any
    ) -> _Snapshot | None:
        """Start to watch one argument. Return its snapshot if it is compared after the call."""
        is_method = type(value) in (BuiltinMethodType, MethodType)
        if is_method:
            value = value.__self__
        if type(value) not in _BUILT_IN_CONTAINERS:
            names = raw.ancestor_names(type(value))
            if is_stream(type(value)):
                self._streams.watch(parameter, value)
                return None
            if raw.is_path_like(type(value)):
                self._files.watch_path(value)
                return None
            for queue in names.intersection(_QUEUES):
                value = vars(value).get(_QUEUES[queue], value)
        is_collector = type(value) in _COLLECTORS and (is_method or not value)
        if (is_method and not is_collector) or issubclass(type(value), type | ModuleType):
            return None
        if not self._events.thread.is_main and id(value) in self._collectors:
            return None
        if is_collector:
            self._collectors.setdefault(id(value), _snapshot(trace, function, parameter, value))
            return None
        sampler, key = trace.sampler if self._events.thread.is_main else None, (function, parameter)
        if sampler and sampler.skips(key):
            return None
        values = trace.encoder.shared.values_left
        snapshot = _snapshot(trace, function, parameter, value)
        if sampler:
            sampler.note(key, values - trace.encoder.shared.values_left)
        return snapshot

    def _after_call(self, trace: TestTrace, snapshots: list[_Snapshot]) -> None:
        if self._events.active_trace() is trace:
            with self._events.paused():
                for before in snapshots:
                    _add_change(trace, before, ordered=self._events.thread.is_main)

    def _release_unused(self, phase: str, info: dict[str, int]) -> None:
        """Let go of the containers that nothing else holds, as a test may wait for their items."""
        if phase == "start" and info["generation"] == _OLDEST_GENERATION:
            for identity, snapshot in list(self._collectors.items()):
                if getrefcount(snapshot.value) <= 2:  # The snapshot's reference, and this call's.
                    del self._collectors[identity]

    def end(self, trace: TestTrace | None) -> None:
        collectors, self._collectors = self._collectors, {}
        if trace is not None and trace.is_open:
            for before in collectors.values():
                _add_change(trace, before, ordered=not trace.has_threads)


def _named(parameters: tuple[str, ...], values: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """Yield each argument with its name. Those that `*` and `**` gather come one by one."""
    for parameter, value in zip(parameters, values, strict=True):
        if parameter == "**":
            yield from value.items()
        elif parameter[0] == "*":
            yield from ((parameter[1:], item) for item in value)
        else:
            yield parameter, value


def _marshalled(value: Any) -> bytes | None:
    if type(value) in _BUILT_IN_CONTAINERS:
        with suppress(ValueError):
            return marshal.dumps(value)
    return None


def _snapshot(trace: TestTrace, function: str, parameter: str, value: Any) -> _Snapshot:
    marshalled = _marshalled(value)
    tree = None if marshalled else trace.public_view(_EVENT, (function, parameter), value)
    return _Snapshot(function, parameter, value, marshalled, tree)


def _add_change(trace: TestTrace, before: _Snapshot, *, ordered: bool) -> None:
    """Add the parts of an argument that differ from its snapshot, if there are any."""
    view = partial(trace.public_view, _EVENT, (before.function, before.parameter))
    if before.marshalled is None:
        old, new = before.tree, view(before.value)
    elif (after := _marshalled(before.value)) == before.marshalled:
        return
    else:
        # Marshalling turns an array into bytes, so both sides go through it where they can.
        old = view(marshal.loads(before.marshalled))
        new = view(before.value if after is None else marshal.loads(after))
    if (parts := changed_parts(old, new)) is not UNCHANGED:
        # A parameter's name is no part of what the code puts out.
        payload = {marked_if_private(before.function): {MARK + before.parameter: parts}}
        trace.add_tree(_EVENT, payload, ordered=ordered)
