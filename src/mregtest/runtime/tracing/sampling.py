"""Thins out the events of a function that gives a large value again and again.

A simulator returns the same object graph at every step, and to encode it costs far more than the
step does. What a mutant changes in such a graph mostly stays there, so a sample shows it.
"""

from collections import Counter

_LARGE_VALUES = 100
# A function's large events are all traced until they are this many, and hold this many values.
_WHOLE_EVENTS = 16
_WHOLE_VALUES = 30_000
# From then on, the gap between two samples is the function's calls so far, divided by this.
_SAMPLES_TO_DOUBLE = 8


class Sampler:
    """Decides which of one test's events are traced. It goes by the earlier events alone."""

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        self._values: Counter[str] = Counter()
        self._to_skip: dict[str, int] = {}

    def skips(self, function: str) -> bool:
        """Return True if this event of the function is left out."""
        if left := self._to_skip.get(function):
            self._to_skip[function] = left - 1
        return bool(left)

    def note(self, function: str, values: int) -> None:
        """Take in the size of an event that was traced."""
        if values >= _LARGE_VALUES:
            self._calls[function] += 1
            self._values[function] += values
            if self._calls[function] >= _WHOLE_EVENTS and self._values[function] >= _WHOLE_VALUES:
                self._to_skip[function] = self._calls[function] // _SAMPLES_TO_DOUBLE
                self._calls[function] += self._to_skip[function]
