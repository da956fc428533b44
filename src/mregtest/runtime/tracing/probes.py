"""What instrumented code calls to count steps and report reach."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from operator import length_hint

from mregtest.runtime.tracing.builtin_namespace import set_helpers

UNLIMITED = sys.maxsize


class Probes:
    """Both helpers are methods of C types, so a probe costs no Python frame."""

    def __init__(self, on_exhausted: Callable[[], None]) -> None:
        self._on_exhausted = on_exhausted
        self.hits: set[str] = set()
        set_helpers({"hit": self.hits.add})
        self.allow(None)

    def allow(self, steps: int | None) -> None:
        self._allowed = UNLIMITED if steps is None else steps
        self._left = repeat(True, self._allowed)
        set_helpers({"step": chain(self._left, self._past_the_limit()).__next__})

    def _past_the_limit(self) -> Iterator[bool]:
        return iter(lambda: self._on_exhausted() or True, None)

    @property
    def steps(self) -> int:
        return self._allowed - length_hint(self._left)

    def take_hits(self) -> set[str]:
        taken = self.hits.copy()
        self.hits.clear()
        return taken
