"""Undoes what one call left behind before the next, or finds the lines that left it."""

import gc
from collections import Counter
from contextlib import suppress
from importlib import import_module
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.explain.in_worker.frames import nearest_suspect, portable, stack_of, trace_all_threads
from mregtest.interpreter.library_files import is_suspect
from mregtest.trace.encoding.raw import SCALARS
from mregtest.trace.state.snapshot import Snapshot, StateLocation, same_items, suspect_modules
from mregtest.worker.protocol.experiments import StateRestoring
from mregtest.worker.protocol.requests import PlannedCall

_MOST_WATCHED = 200
_NOT_DATA = (type, ModuleType, FunctionType, CodeType, FrameType)


class _StateRestorer:
    """Saves the state before the first round of calls, and restores it before each later one.

    A round is one call of each scenario or test. Free locations are not restored. If the method
    names a location to watch, nothing is restored, and writes to that location are traced.
    """

    def __init__(self, context: ExperimentContext, method: StateRestoring) -> None:
        self._method = method
        self._context = context
        self._snapshot: Snapshot | None = None
        self._calls: Counter[str] = Counter()
        self._round = 0

    def before_call(self, call: PlannedCall) -> None:
        """Save, restore or watch the state if this call begins a round."""
        self._calls[call.name] += 1
        if self._calls[call.name] <= self._round:
            return
        self._round += 1
        trace_all_threads(None)
        method = self._method
        if self._snapshot is None:
            # What the first call would import must be in the snapshot too.
            for name in method.modules:
                with suppress(Exception):
                    import_module(name)
            self._snapshot = Snapshot()
        elif method.watched is None:
            self._context.note("modules", names=list(suspect_modules()))
            self._restore(self._snapshot)
        if method.watched is not None and self._round - method.watched_round in (0, 1):
            location = self._snapshot.find(method.watched)
            locations = [] if location is None else [location]
            again = self._round > method.watched_round
            trace_all_threads(_WriteTracer(self._context, self._snapshot, locations, again).trace)

    def _restore(self, snapshot: Snapshot) -> None:
        for location in snapshot.changed():
            self._context.note("changed state", key=location.key)
            if location.key not in self._context.free:
                with suppress(AttributeError, KeyError, OSError, TypeError, ValueError):
                    location.restore()


class _WriteTracer:
    """Notes each line that changes the locations, or a newer object that they refer to."""

    def __init__(
        self,
        context: ExperimentContext,
        snapshot: Snapshot,
        locations: list[StateLocation],
        again: bool,
    ) -> None:
        self._context = context
        self._snapshot = snapshot
        self._locations = locations
        self._again = again  # Whether this is the round after the watched one.
        self._inner: list[object] = []
        self._running: tuple[FrameType, int] | None = None
        self._noted: set[tuple[object, ...]] = set()
        self._save_state()

    def _read(self) -> list[Any]:
        return [part for location in self._locations for part in location.read()]

    def _save_state(self) -> None:
        """Remember what the locations hold, and what those objects refer to in turn."""
        self._outer = self._read()
        found: dict[int, object] = {}
        pending = list(self._outer)
        for part in pending:
            kind = type(part)
            is_data = kind not in SCALARS and not issubclass(kind, _NOT_DATA)
            is_new = is_data and id(part) not in found and not self._snapshot.covers(part)
            if is_new and len(found) < _MOST_WATCHED:
                found[id(part)] = part
                pending += gc.get_referents(part)
        self._inner = list(found.values())
        self._parts = gc.get_referents(*self._inner)

    def trace(self, frame: FrameType, event: str, argument: object) -> Any:
        """Note the line that ran last if the state has changed. This is the trace function."""
        if not is_suspect(frame.f_code.co_filename):
            return None
        direct = not same_items(self._outer, self._read())
        if direct or not same_items(self._parts, gc.get_referents(*self._inner)):
            self._save_state()
            self._note_writer(direct)
        running = nearest_suspect(frame.f_back) if event in ("call", "return") else frame
        self._running = (running, running.f_lineno) if running else None
        return self.trace

    def _note_writer(self, direct: bool) -> None:
        """Note each stack once. A `direct` write changed a location, not an object inside it."""
        if self._running is not None:
            frame, line = self._running
            stack = [(portable(frame.f_code.co_filename), line), *stack_of(frame.f_back)]
            if (*stack, direct) not in self._noted:
                self._noted.add((*stack, direct))
                self._context.note("writer", stack=stack, direct=direct, again=self._again)


def install(context: ExperimentContext, method: StateRestoring) -> None:
    """Start restoring or watching state in this process."""
    context.before_call.append(_StateRestorer(context, method).before_call)
