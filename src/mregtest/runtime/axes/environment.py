"""The part of a world that environment variables carry."""

from mregtest.model.world import BUILT_IN_AXES, Draw, World
from mregtest.runtime.axes import hash_order, host, locale, path, timezone

_CARRIED_BY_VARIABLES = ("hash-order", "timezone", "locale", "path")


def scratch_name(world: World) -> str:
    """The name of the folder that holds this world's temporary and home directories."""
    draw = world.draw("path") or Draw("path", 0, 0)
    return path.spelled(draw.bytes("scratch", size=path.NAME_LENGTH))


def world_variables(world: World, scratch: str, *, command: bool) -> dict[str, str | None]:
    """What to change in a process's environment. None removes a variable."""
    return {
        **hash_order.variables(world.draw("hash-order")),
        **timezone.variables(world.draw("timezone")),
        **locale.variables(world.draw("locale"), command=command),
        **path.variables(world.draw("path"), scratch),
        **host.variables(world.draw("host")),
    }


def missing_axes(*, python: bool) -> tuple[str, ...]:
    """The axes that this system, or a command that is not Python, cannot get."""
    available = {"timezone": timezone.AVAILABLE, "locale": locale.AVAILABLE}
    return tuple(
        axis
        for axis in BUILT_IN_AXES
        if not (available.get(axis, True) and (python or axis in _CARRIED_BY_VARIABLES))
    )
