"""Which calls of the baseline reached which probes."""

from collections import defaultdict
from collections.abc import Iterable

from mregtest.model.mutation.baseline import Baseline, WorldBaseline


class Reach:
    """An index of the baseline by probe.

    It holds only the probes that are asked for, since a large suite reaches millions.
    """

    def __init__(self, baseline: Baseline, probes: set[str]) -> None:
        self.baseline = baseline
        self._probes = probes
        self._positions: dict[WorldBaseline, dict[str, list[int]]] = {}
        self._reached = {probe for world in baseline.worlds for probe in world.load_hits & probes}
        # Most calls reach the same probes in every world, so each distinct set is looked at once.
        for hits in {result["hits"] for world in baseline.worlds for result in world.results}:
            self._reached |= probes.intersection(hits)

    def includes_any(self, probes: Iterable[str]) -> bool:
        """Return True if an import or a call reached one of the probes, in any world."""
        return not self._reached.isdisjoint(probes)

    def positions(self, world: WorldBaseline, probes: Iterable[str]) -> list[int]:
        """Return the positions of the calls that reached one of the probes in this world."""
        if world not in self._positions:
            self._positions[world] = self._index(world)
        index = self._positions[world]
        return sorted({position for probe in probes for position in index.get(probe, ())})

    def _index(self, world: WorldBaseline) -> dict[str, list[int]]:
        index = defaultdict(list)
        for position, result in enumerate(world.results):
            for probe in self._probes.intersection(result["hits"]):
                index[probe].append(position)
        return dict(index)
