"""Which calls of the baseline reached which probes."""

from collections import defaultdict
from collections.abc import Collection
from copy import copy
from typing import Self

from mregtest.model.mutation.baseline import Baseline, WorldBaseline


class Reach:
    """An index of the baseline by probe.

    It holds only the probes that are asked for, since a large suite reaches millions.
    """

    def __init__(self, baseline: Baseline, probes: set[str]) -> None:
        self.baseline = baseline
        self.replayed_tests: frozenset[str] = frozenset()
        self._probes = probes
        self._positions: dict[WorldBaseline, dict[str, list[int]]] = {}
        self._partial = [world for world in baseline.worlds if world.is_partial]
        whole = [world for world in baseline.worlds if not world.is_partial]
        self._reached = {probe for world in whole for probe in world.load_hits & probes}
        # Most calls reach the same probes in every world, so each distinct set is looked at once.
        for hits in {result["hits"] for world in whole for result in world.results}:
            self._reached |= probes.intersection(hits)

    def with_replayed(self, tests: frozenset[str]) -> Self:
        """Return a view that sees only these tests in the worlds where only some have run.

        The rest were replayed for other mutants, which another shard would not have.
        """
        view = copy(self)
        view.replayed_tests = tests
        return view

    def includes_any(self, probes: Collection[str]) -> bool:
        """Return True if an import or a call reached one of the probes, in any world."""
        if not self._reached.isdisjoint(probes):
            return True
        return bool(self.replayed_tests) and any(
            self.positions(world, probes) or not world.load_hits.isdisjoint(probes)
            for world in self._partial
        )

    def positions(self, world: WorldBaseline, probes: Collection[str]) -> list[int]:
        """Return the positions of the calls that reached one of the probes in this world."""
        if world not in self._positions:
            self._positions[world] = self._index(world)
        index = self._positions[world]
        found = sorted({position for probe in probes for position in index.get(probe, ())})
        if world.is_partial:
            return [at for at in found if world.results[at]["name"] in self.replayed_tests]
        return found

    def _index(self, world: WorldBaseline) -> dict[str, list[int]]:
        index = defaultdict(list)
        for position, result in enumerate(world.results):
            for probe in self._probes.intersection(result["hits"]):
                index[probe].append(position)
        return dict(index)
