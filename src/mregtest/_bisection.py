"""Bisection that also finds items which only matter together."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def smallest(items: Sequence[_T], suffices: Callable[[Sequence[_T]], bool]) -> list[_T]:
    """Return a subset of `items` that suffices, and from which no item can be dropped.

    The caller knows that all of `items` suffice, and that the empty set does not. Earlier items are
    preferred. `suffices` is called up to 2 * log2(len(items)) times for each item that is kept.
    """

    def search(given: list[_T], pool: Sequence[_T]) -> list[_T]:
        """Return the part of `pool` that is needed in addition to `given`."""
        if len(pool) <= 1:
            return list(pool)
        left, right = list(pool[: len(pool) // 2]), list(pool[len(pool) // 2 :])
        for half in (left, right):
            if suffices(given + half):
                return search(given, half)
        needed = search(given + right, left)
        return needed + search(given + needed, right)

    return search([], items)
