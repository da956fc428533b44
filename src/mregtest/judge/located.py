"""A mutant with its place in its file, and which mutants can be in place together."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.infection import InfectionSite, infection_site_of
from mregtest.model.mutation.source_map import MutantLocation, SourceMap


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
        edits = self.mutant.other_edits
        return own.union(*(range(edit.start, max(edit.end, edit.start + 1)) for edit in edits))


def locate(mutant: Mutant, source_map: SourceMap) -> LocatedMutant:
    location = source_map.location_of(mutant)
    site = infection_site_of(source_map, location, mutant)
    return LocatedMutant(mutant, source_map, location, site)


def in_groups(mutants: Iterable[LocatedMutant]) -> list[tuple[LocatedMutant, ...]]:
    """Divide the mutants into few groups, in each of which no two share a line."""
    groups: list[tuple[list[LocatedMutant], set[tuple[str, int]]]] = []
    for one in mutants:
        lines = {(one.mutant.path, line) for line in one.lines}
        free = next((group for group in groups if group[1].isdisjoint(lines)), None)
        if free is None:
            groups.append(free := ([], set()))
        free[0].append(one)
        free[1].update(lines)
    return [tuple(members) for members, _ in groups]
