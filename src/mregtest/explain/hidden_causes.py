"""Finds the causes that `address` hides.

Every axis moves the heap, so replay cannot tell the others apart once addresses matter. With sets,
`id` and `hash` held still, it can be done.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from mregtest._bisection import smallest
from mregtest.explain.experiment_runs import UnstableScenario
from mregtest.worker.protocol.experiments import Ordering
from mregtest.worlds.world import World

_WORLDS_CHECKED = 4
_HEAPS_CHECKED = 3


class HiddenCauses(NamedTuple):
    """Further causes, and the order of sets under which they make a difference."""

    axes: Sequence[str] = ()
    ordering: Ordering | None = None


def hidden_causes(unstable: UnstableScenario) -> HiddenCauses:
    """Return the axes that still change the hash when addresses cannot."""
    # A cause may matter in only one order of a set, as when the first member that fits is taken.
    for ordering in (Ordering(), Ordering(backwards=True)):
        if axes := _causes_under(unstable, ordering):
            return HiddenCauses(axes, ordering)
    return HiddenCauses()


def _causes_under(unstable: UnstableScenario, ordering: Ordering) -> list[str]:
    @cache
    def hash_in(world: World) -> str:
        return unstable.run_one(world, ordering, calls=world.calls).hash

    def differs(world: World, axes: Sequence[str]) -> bool:
        return hash_in(unstable.varying_only(world, axes)) != hash_in(unstable.plain)

    def causes_in(world: World, suspects: Sequence[str]) -> list[str]:
        if not suspects or not differs(world, suspects):
            return []
        if any(differs(other, ["address"]) for other in unstable.differing[:_HEAPS_CHECKED]):
            return []  # An address gets in by a way that is not held.
        found = smallest(suspects, lambda axes: differs(world, axes))
        return found + causes_in(world, [axis for axis in suspects if axis not in found])

    causes: list[str] = []
    for world in unstable.differing[:_WORLDS_CHECKED]:
        known = ("address", "hash-order", *causes)
        causes += causes_in(world, [axis for axis in unstable.axes if axis not in known])
    return causes
