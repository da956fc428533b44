"""The `schedule` axis: which thread runs first, and which task finishes first."""

from mregtest.worlds.axes.schedule.threads import Schedule
from mregtest.worlds.axis_definition import AxisDefinition

AXIS = AxisDefinition(name="schedule", install=Schedule)
