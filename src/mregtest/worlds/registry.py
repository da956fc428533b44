"""The definitions of the built-in axes, and the function that installs any axes in a process.

The list of names is `BUILT_IN_AXES`, in `world.py`, which needs it too. Each name there is a module
in `axes/`. Axes are installed in that order, so one can build on those before it.
"""

from collections.abc import Iterable
from importlib import import_module

from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks
from mregtest.worlds.world import BUILT_IN_AXES

DEFINITIONS: tuple[AxisDefinition, ...] = tuple(
    import_module(f"mregtest.worlds.axes.{name.replace('-', '_')}").AXIS for name in BUILT_IN_AXES
)


def install_axes(axes: Iterable[AxisDefinition], context: AxisContext) -> dict[str, AxisHooks]:
    """Install the axes in their order, and return the hooks of those that have any, by name."""
    installed = {}
    # The objects of axes after `address` would fill the holes that it leaves, and those of axes
    # after `gc` would count towards the next collection.
    for axis in sorted(axes, key=lambda axis: (axis.name == "gc", axis.name == "address")):
        if axis.install is None:
            continue
        hooks = axis.install(context, context.world.draw(axis.name))
        if hooks is not None:
            installed[axis.name] = hooks
    return installed
