"""The `clock` axis: one virtual timeline, and every clock, wait and file time read from it."""

from mregtest.worlds.axes.clock.readings import settings_of
from mregtest.worlds.axes.clock.run_clock import LiveClock, VirtualClock
from mregtest.worlds.axes.clock.virtual_time import VirtualTime
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks
from mregtest.worlds.native import Field
from mregtest.worlds.world import Draw, World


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
