"""Thins out the objects and containers that one function gives or takes again and again.

A simulator returns the same object graph at every step, and to encode it costs far more than the
step does. What a mutant changes in such a graph mostly stays there, so a sample shows it.
"""

from collections.abc import Hashable
from dataclasses import dataclass

# A function's values are all traced until there have been this many calls, and this many values.
_WHOLE_CALLS = 16
_WHOLE_VALUES = 30_000


@dataclass(slots=True)
class _Count:
    calls: int = 0
    values: int = 0
    whole_calls: int = 0  # How many came before the sampling began.
    to_skip: int = 0


class Sampler:
    """Decides which of one test's values are traced. It goes by the earlier ones alone."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, _Count] = {}

    def skips(self, function: Hashable) -> bool:
        """Return True if this value of the function is left out."""
        count = self._counts.get(function)
        if count is None or not count.to_skip:
            return False
        count.to_skip -= 1
        return True

    def note(self, function: Hashable, values: int) -> None:
        """Take in the size of a value that was traced. A number or a short text has none."""
        if not values:
            return
        count = self._counts.get(function) or self._counts.setdefault(function, _Count())
        count.calls += 1
        count.values += values
        if count.calls >= _WHOLE_CALLS and count.values >= _WHOLE_VALUES:
            count.whole_calls = count.whole_calls or count.calls
            # Each time that the calls double, they cost about a third of what the whole ones did.
            count.to_skip = 2 * count.calls // count.whole_calls
            count.calls += count.to_skip
