"""The `schedule` axis: which thread runs first, and which task finishes first."""

from mregtest.runtime.axes.interface import AxisDefinition
from mregtest.runtime.axes.schedule.threads import Schedule

AXIS = AxisDefinition(name="schedule", install=Schedule)
