"""The `gc` axis: when the cycle collector runs."""

import gc

from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks
from mregtest.worlds.world import Draw

# How many new objects start a collection, and how many of those start one of older objects.
# The plain world keeps Python's own thresholds.
_THRESHOLDS = ((), (40, 2), (200_000, 10), (150, 3))


class CollectionTimes(AxisHooks):
    """Sets the collector's thresholds for the calls. Imports keep Python's own."""

    def __init__(self, draw: Draw) -> None:
        self._thresholds = draw.pick(_THRESHOLDS)
        self._usual = gc.get_threshold()

    def begin(self) -> None:
        if self._thresholds and gc.get_threshold() == self._usual:  # Else they are the user's.
            gc.set_threshold(*self._thresholds)
        if gc.isenabled():
            gc.collect(0)  # The next collection then owes nothing to what came before the call.


def _install(context: AxisContext, draw: Draw | None) -> CollectionTimes | None:
    return None if draw is None else CollectionTimes(draw)


AXIS = AxisDefinition(name="gc", install=_install)
