"""A mutant with its place in its file, and which mutants can be in place together."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from mregtest.mutants.infection_sites import InfectionSite, infection_site_of
from mregtest.mutants.mutant import Mutant
from mregtest.mutants.source_map import MutantLocation, SourceMap


@dataclass(frozen=True, eq=False)
class LocatedMutant:
    """A mutant, with what its source file says about it."""

    mutant: Mutant
    source_map: SourceMap
    location: MutantLocation
    site: InfectionSite | None

    @property
    def id(self) -> str:
        return self.mutant.id

    @cached_property
    def lines(self) -> set[int]:
        """The lines that it changes, and those between them and the line that has its probe."""
        span = self.mutant.span
        ends = span.line, span.end_line, self.location.line or span.line
        own = set(range(min(ends), max(ends) + 1))
        return own.union(*(range(edit.start, edit.end) for edit in self.mutant.other_edits))

    @cached_property
    def insertions(self) -> set[int]:
        """The lines before which it adds some."""
        return {edit.start for edit in self.mutant.other_edits if edit.start == edit.end}


# Mutants that are in place together.
Group = tuple[LocatedMutant, ...]
# Two mutants that change many tests when they are together, and none when they are apart.
Clash = tuple[LocatedMutant, LocatedMutant]


def locate(mutant: Mutant, source_map: SourceMap) -> LocatedMutant:
    location = source_map.location_of(mutant)
    site = infection_site_of(source_map, location, mutant)
    return LocatedMutant(mutant, source_map, location, site)


def in_groups(mutants: Iterable[LocatedMutant], clashes: Collection[Clash] = ()) -> list[Group]:
    """Divide the mutants into few groups, in each of which no two overlap or clash."""
    groups: list[dict[str, list[LocatedMutant]]] = []  # The members of each, by their file.
    for one in mutants:
        path = one.mutant.path
        rivals = [other for pair in clashes if one in pair for other in pair]
        fitting = (
            own
            for own in groups
            if not any(_overlap(one, other) for other in own[path])
            and not any(other in own[other.mutant.path] for other in rivals)
        )
        if (group := next(fitting, None)) is None:
            groups.append(group := defaultdict[str, list[LocatedMutant]](list))
        group[path].append(one)
    return [tuple(chain.from_iterable(group.values())) for group in groups]


def _overlap(one: LocatedMutant, other: LocatedMutant) -> bool:
    """Return True if they share a line, or one adds lines where the other changes them."""
    return bool(one.lines & (other.lines | other.insertions) or other.lines & one.insertions)
