"""Finds the fewest sites that must be held still for a run to give the expected hash."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from mregtest.explain.experiments import UnstableScenario
from mregtest.model.bisection import smallest
from mregtest.model.experiments import Method
from mregtest.model.world import World

_MOST_TO_UNTANGLE = 6


class Search:
    def __init__(
        self,
        subject: UnstableScenario,
        world: World,
        method: Method,
        held_hash: str,
        *,
        calls: int = 1,
    ) -> None:
        """`held_hash` is what the run gives with every site held still."""
        self._subject = subject
        self._world = world
        self._method = method
        self._calls = calls
        self._held_hash = held_hash
        self._moves: dict[frozenset[str], bool] = {frozenset(): False}

    def moves(self, free: Iterable[str]) -> bool:
        """Whether the hash changes when these sites are left free."""
        chosen = frozenset(free)
        if chosen not in self._moves:
            trial = self._subject.run_one(self._world, self._method, free=chosen, calls=self._calls)
            self._moves[chosen] = trial.hash != self._held_hash
        return self._moves[chosen]

    def guilty(self, keys: Sequence[str]) -> list[str]:
        def suffices(held: Sequence[str]) -> bool:
            return not self.moves(set(keys) - set(held))

        if suffices(()):
            return []
        found = smallest(keys, suffices)
        # Two harmless sites can need each other, as the start and the end of a timeout do.
        while 2 < len(found) <= _MOST_TO_UNTANGLE:
            fewer = [
                list(subset)
                for size in dict.fromkeys([1, len(found) - 2])
                for subset in combinations(found, size)
            ]
            if (subset := next(filter(suffices, fewer), None)) is None:
                break
            found = subset
        return sorted(found, key=keys.index)

    def telling(self, routes: Sequence[str]) -> str:
        """Of the stacks that lead to a guilty site, one that carries the difference."""
        return smallest(routes, self.moves)[0]
