"""Remembers which sequences of steps an identity mutant has got through."""

from collections.abc import Hashable, Sequence

from mregtest.model.requests import Step

_Trie = dict[Step, "_Trie"]


class CleanRuns:
    """Mutants of one function face the same tests first, so one control serves many of them."""

    def __init__(self) -> None:
        self._by_manner: dict[Hashable, _Trie] = {}

    def add(self, manner: Hashable, steps: Sequence[Step]) -> None:
        node = self._by_manner.setdefault(manner, {})
        for step in steps:
            node = node.setdefault(step, {})

    def cover(self, manner: Hashable, steps: Sequence[Step]) -> bool:
        node = self._by_manner.get(manner)
        for step in steps:
            node = None if node is None else node.get(step)
        return node is not None
