"""The `hash-order` axis: the seed of string hashes."""

from mregtest.worlds.axis_definition import AxisDefinition, Launch, Variables
from mregtest.worlds.world import Draw

_LARGEST_SEED = 2**32 - 1


def _variables(draw: Draw | None, launch: Launch) -> Variables:
    if draw is None:
        return {"PYTHONHASHSEED": None}
    seed = 0 if draw.plain else 1 + draw.number() % _LARGEST_SEED
    return {"PYTHONHASHSEED": str(seed)}


AXIS = AxisDefinition(name="hash-order", variables=_variables, needs_python=False)
