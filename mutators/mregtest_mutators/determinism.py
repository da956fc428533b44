"""The `determinism` pack: each operator undoes a kind of fix that real projects have made."""

from mregtest_mutators import bounds


def mregtest_operators() -> list[object]:
    return [bounds.drop_clamp]
