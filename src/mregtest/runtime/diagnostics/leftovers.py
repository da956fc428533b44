"""Undoes what one call left behind before the next, or watches who leaves it."""

import gc
from collections import Counter
from contextlib import suppress
from importlib import import_module
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from mregtest.model.experiments import StateRestoring
from mregtest.model.requests import Step
from mregtest.runtime.diagnostics.context import ExperimentContext
from mregtest.runtime.diagnostics.frames import (
    is_suspect,
    nearest_suspect,
    portable,
    stack_of,
    trace_all_threads,
)
from mregtest.runtime.diagnostics.state_snapshots import (
    Snapshot,
    StateLocation,
    same,
    suspect_modules,
)
from mregtest.runtime.diagnostics.value_summaries import SCALARS

_MOST_WATCHED = 200
_NOT_DATA = (type, ModuleType, FunctionType, CodeType, FrameType)


class _Calls:
    def __init__(self, context: ExperimentContext, method: StateRestoring) -> None:
        self._method = method
        self._context = context
        self._snapshot: Snapshot | None = None
        self._calls: Counter[str] = Counter()
        self._round = 0

    def before(self, step: Step) -> None:
        """A round is one call of each scenario or test."""
        self._calls[step.name] += 1
        if self._calls[step.name] <= self._round:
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
        if method.watched is not None and method.watched_round == self._round:
            location = self._snapshot.find(method.watched)
            locations = [] if location is None else [location]
            trace_all_threads(_Writers(self._context, locations).trace)

    def _restore(self, snapshot: Snapshot) -> None:
        for holder in snapshot.changed():
            self._context.note("holder", key=holder.key)
            if holder.key not in self._context.free:
                with suppress(AttributeError, KeyError, OSError, TypeError, ValueError):
                    holder.restore()


class _Writers:
    """Notes each line that changes the holders, or anything that they hold."""

    def __init__(self, context: ExperimentContext, holders: list[StateLocation]) -> None:
        self._context = context
        self._holders = holders
        self._inner: list[object] = []
        self._running: tuple[FrameType, int] | None = None
        self._noted: set[tuple[str, int, bool]] = set()
        self._look_again()

    def _read(self) -> list[Any]:
        return [part for holder in self._holders for part in holder.read()]

    def _look_again(self) -> None:
        self._outer = self._read()
        found: dict[int, object] = {}
        pending = list(self._outer)
        for part in pending:
            kind = type(part)
            is_data = kind not in SCALARS and not issubclass(kind, _NOT_DATA)
            if is_data and id(part) not in found and len(found) < _MOST_WATCHED:
                found[id(part)] = part
                pending += gc.get_referents(part)
        self._inner = list(found.values())
        self._parts = gc.get_referents(*self._inner)

    def trace(self, frame: FrameType, event: str, argument: object) -> Any:
        if not is_suspect(frame.f_code.co_filename):
            return None
        direct = not same(self._outer, self._read())
        if direct or not same(self._parts, gc.get_referents(*self._inner)):
            self._look_again()
            self._blame(direct)
        running = nearest_suspect(frame.f_back) if event in ("call", "return") else frame
        self._running = (running, running.f_lineno) if running else None
        return self.trace

    def _blame(self, direct: bool) -> None:
        if self._running is not None:
            frame, line = self._running
            place = (portable(frame.f_code.co_filename), line)
            if (*place, direct) not in self._noted:
                self._noted.add((*place, direct))
                self._context.note("writer", stack=[place, *stack_of(frame.f_back)], direct=direct)


def install(context: ExperimentContext, method: StateRestoring) -> None:
    context.before_call.append(_Calls(context, method).before)
