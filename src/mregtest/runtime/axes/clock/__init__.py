"""The `clock` axis: one virtual timeline, and every clock, wait and file time read from it."""

from mregtest.model.world import Draw, World
from mregtest.runtime.axes.clock.readings import settings_of
from mregtest.runtime.axes.clock.run_clock import LiveClock, VirtualClock
from mregtest.runtime.axes.clock.virtual_time import VirtualTime
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.axes.interface import AxisDefinition, AxisHooks
from mregtest.runtime.native import Field


def _install(context: AxisContext, draw: Draw | None) -> AxisHooks:
    if draw is None:
        context.run_clock = live_clock = LiveClock()
        return live_clock
    virtual_time = VirtualTime(context, draw)
    context.timeline = virtual_time.timeline
    context.run_clock = VirtualClock(virtual_time.timeline)
    return virtual_time


def _native(draw: Draw, world: World) -> dict[Field, int]:
    settings = settings_of(draw)
    return {Field.WALL: settings.wall * 1000, Field.FILE_AGE: settings.file_age * 1000}


AXIS = AxisDefinition(name="clock", install=_install, native=_native)
