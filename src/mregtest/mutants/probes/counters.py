"""What instrumented code calls to count steps and report reach."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from operator import length_hint

from mregtest.interpreter.builtin_namespace import set_helpers

UNLIMITED = sys.maxsize


class Probes:
    """Installs the `hit` and `step` helpers, and holds what they count.

    Both helpers are methods of C types, so a probe costs no Python frame. `on_exhausted` is called
    at every step past the limit.
    """

    def __init__(self, on_exhausted: Callable[[], None]) -> None:
        self._on_exhausted = on_exhausted
        self.hits: set[str] = set()
        set_helpers({"hit": self.hits.add})
        self.allow(None)

    def allow(self, steps: int | None) -> None:
        """Count steps from zero, with this limit. None means that there is no limit."""
        self._allowed = UNLIMITED if steps is None else steps
        self._left = repeat(True, self._allowed)
        set_helpers({"step": chain(self._left, self._past_the_limit()).__next__})

    def _past_the_limit(self) -> Iterator[bool]:
        def step() -> bool:
            self._on_exhausted()
            return True

        # A generator would be finished once the callback had raised, but this iterator goes on.
        return iter(step, None)

    @property
    def steps(self) -> int:
        """The number of steps taken since `allow` was last called."""
        return self._allowed - length_hint(self._left)

    def take_hits(self) -> set[str]:
        """Return the probes that were reached, and start a new collection."""
        taken = self.hits.copy()
        self.hits.clear()
        return taken
