"""The `hash-order` axis: the seed of string hashes."""

from mregtest.model.world import Draw


def variables(draw: Draw | None) -> dict[str, str | None]:
    if draw is None:
        return {"PYTHONHASHSEED": None}
    return {"PYTHONHASHSEED": "0" if draw.plain else str(1 + draw.number() % (2**32 - 1))}
