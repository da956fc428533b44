"""Merges iterables by taking one item from each in rotation."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


def interleaved(iterables: Iterable[Iterable[_T]]) -> Iterator[_T]:
    """Yield the first item of each, then the second of each, and so on."""
    left = [*map(iter, iterables)]
    while left:
        for one in left[:]:
            try:
                yield next(one)
            except StopIteration:
                left.remove(one)
