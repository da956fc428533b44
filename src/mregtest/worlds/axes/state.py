"""The `state` axis: whether a scenario has been called before in its process.

There is nothing to install. The drivers call a scenario as often as `World.calls` says.
"""

from mregtest.worlds.axis_definition import AxisDefinition

AXIS = AxisDefinition(name="state")
