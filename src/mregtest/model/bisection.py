"""Bisection that also finds items which only matter together."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def smallest(items: Sequence[_T], suffices: Callable[[Sequence[_T]], bool]) -> list[_T]:
    """A subset that suffices and has nothing to spare. All of `items` suffice, and none do not.

    Earlier items are preferred. It asks about log2(len(items)) times for each item that it keeps.
    """

    def search(given: list[_T], pool: Sequence[_T]) -> list[_T]:
        if len(pool) <= 1:
            return list(pool)
        left, right = list(pool[: len(pool) // 2]), list(pool[len(pool) // 2 :])
        for half in (left, right):
            if suffices(given + half):
                return search(given, half)
        needed = search(given + right, left)
        return needed + search(given + needed, right)

    return search([], items)
