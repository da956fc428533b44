"""Finds the fewest sites that must be held for a run to give the expected hash."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import combinations

from mregtest._bisection import smallest
from mregtest.explain.experiment_runs import OutOfTime, UnstableScenario
from mregtest.explain.sites import Note
from mregtest.worker.protocol.experiments import Method
from mregtest.worlds.world import World

_MOST_FOR_SUBSET_SEARCH = 6


class SiteSearch:
    """A bisection over the sites of one method in one world. It never repeats a run.

    `held_hash` is the hash of the run in which every site is held.
    """

    def __init__(
        self,
        unstable: UnstableScenario,
        world: World,
        method: Method,
        held_hash: str,
        *,
        calls: int = 1,
    ) -> None:
        self._unstable = unstable
        self._world = world
        self._method = method
        self._calls = calls
        self._held_hash = held_hash
        self._changes_hash: dict[frozenset[str], bool] = {frozenset(): False}

    def changes_hash(self, free: Iterable[str], routed: frozenset[str] = frozenset()) -> bool:
        """Return True if the hash changes when these sites or routes are left free."""
        chosen = frozenset(free)
        if chosen not in self._changes_hash:
            result = self._unstable.run_one(
                self._world, self._method, free=chosen, routed=routed, calls=self._calls
            )
            self._changes_hash[chosen] = result.hash != self._held_hash
        return self._changes_hash[chosen]

    def faulty_keys(self, keys: Sequence[str]) -> list[str]:
        """Return the fewest of these sites that must be held while the rest are free."""

        def suffices(held: Sequence[str]) -> bool:
            return not self.changes_hash(set(keys) - set(held))

        if suffices(()):
            return []
        found = smallest(keys, suffices)
        # Two harmless sites can need each other, as the start and the end of a timeout do.
        while 2 < len(found) <= _MOST_FOR_SUBSET_SEARCH:
            fewer = [
                list(subset)
                for size in dict.fromkeys([1, len(found) - 2])
                for subset in combinations(found, size)
            ]
            if (subset := next(filter(suffices, fewer), None)) is None:
                break
            found = subset
        return sorted(found, key=keys.index)

    def faulty_routes(self, sites: Sequence[Note]) -> list[Note]:
        """Return for each faulty site the note of a route to it that changes the hash.

        The note's "shared" lists the notes of the lines that later use the value of that route.
        """
        if not sites:
            return []
        routed = frozenset(site["key"] for site in sites)
        found = {site["key"]: {**site, "shared": []} for site in sites}
        # The sites are already proven, and must be reported even if the budget ends here.
        with suppress(OutOfTime):
            held = self._unstable.run_one(
                self._world, self._method, routed=routed, calls=self._calls
            )
            for key in found:
                notes = [note for note in held.noted("site") if note["key"] == key]
                routes = {note["route"]: note for note in notes if note["stack"]}
                for route in self._changing([*routes], routed)[:1]:
                    shared = [note for note in held.noted("shared") if note["route"] == route]
                    found[key] = {**routes[route], "shared": shared}
        return [*found.values()]

    def _changing(self, routes: list[str], routed: frozenset[str]) -> list[str]:
        """Return the fewest routes that change the hash, or all if the site cannot do so alone."""
        if len(routes) > 1 and self.changes_hash(routes, routed):
            return smallest(routes, lambda free: self.changes_hash(free, routed))
        return routes
