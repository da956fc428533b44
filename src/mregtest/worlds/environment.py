"""What the controller asks of the axes: a world's environment, and which axes it cannot vary."""

from mregtest.worlds.axes import locale, path
from mregtest.worlds.axis_definition import Launch, Variables
from mregtest.worlds.native import IS_BUILT, Field, axis_bit
from mregtest.worlds.registry import DEFINITIONS
from mregtest.worlds.world import Draw, World


def scratch_name(world: World) -> str:
    """Return the name of the folder that holds this world's temporary and home directories."""
    draw = world.draw("path") or Draw("path", 0, 0)
    return path.name_from(draw.bytes("scratch", size=path.NAME_LENGTH))


def world_variables(world: World, scratch: str, *, command: bool) -> Variables:
    """Return what to change in the environment of a process. None removes a variable."""
    launch = Launch(scratch, is_command=command)
    variables: Variables = {}
    for axis in DEFINITIONS:
        if axis.variables is not None:
            variables.update(axis.variables(world.draw(axis.name), launch))
    return variables


def native_values(world: World) -> dict[Field, int]:
    """Return the values with which the preloaded library starts in this world."""
    values = {Field.AXES: 0}
    for axis in DEFINITIONS:
        if axis.native is not None and (draw := world.draw(axis.name)):
            values |= axis.native(draw, world)
            values[Field.AXES] |= axis_bit(axis.name)
    return values


def axes_with_too_few_values() -> tuple[str, ...]:
    """Return the axes whose reported uses this machine cannot vary."""
    return () if locale.has_foreign_locale() else ("locale",)


def missing_axes(*, python: bool) -> tuple[str, ...]:
    """Return the axes that cannot be varied on this system, for Python or for another program."""
    return tuple(
        axis.name
        for axis in DEFINITIONS
        if not axis.is_available
        or (axis.needs_python and not python and not (axis.native and IS_BUILT))
    )
