"""The order in which the children of `multiprocessing` start."""

import itertools
from typing import Any

from mregtest.interpreter import real
from mregtest.interpreter.patching import Function, after_import, wrap
from mregtest.worlds.axis_context import AxisContext, reverses
from mregtest.worlds.world import Draw

# Only this many children in each call are steered.
_STEERED = 4
# The gap between two starts is in real seconds, since processes share no virtual clock.
_GAP = 0.03
# The delay is an attribute of the process object, which is all that a spawned child is given.
_DELAY = "_mregtest_delay"
# The workers of these pools are all alike, so the order of their results is steered instead.
_POOLS = ("multiprocessing.pool", "concurrent.futures.process")


def _delay(draw: Draw, ordinal: int) -> float:
    if ordinal >= _STEERED:
        return 0.0
    if draw.plain:
        return _GAP * ordinal
    is_late = ordinal % 2 == 0 if reverses(draw) else draw.number("process", ordinal) % 2 == 0
    return 2 * _GAP * is_late


class ProcessStarts:
    """Delays the first children of each call by times that depend on the world."""

    def __init__(self, context: AxisContext) -> None:
        self._context = context
        self.begin()
        after_import("multiprocessing.process", self._patch)

    def begin(self) -> None:
        self._starts = itertools.count()

    def _patch(self, module: Any) -> None:
        def wrap_start(original: Function) -> Function:
            def start(process: Any) -> None:
                is_worker = getattr(vars(process).get("_target"), "__module__", None) in _POOLS
                if not is_worker and (draw := self._context.consult("schedule")):
                    vars(process)[_DELAY] = _delay(draw, next(self._starts))
                original(process)

            return start

        def wrap_bootstrap(original: Function) -> Function:
            def bootstrap(process: Any, *args: Any, **kwargs: Any) -> Any:
                real.sleep(vars(process).pop(_DELAY, 0))
                return original(process, *args, **kwargs)

            return bootstrap

        wrap(module.BaseProcess, "start", wrap_start)
        wrap(module.BaseProcess, "_bootstrap", wrap_bootstrap)
