"""Which scenarios each mutant must face, in which worlds and in what order.

A plan depends on the baseline alone, so neither the number of jobs nor a cache can change it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.infection import InfectionSite, advice, infection_site_of
from mregtest.model.mutation.source_map import MutantLocation, SourceMap
from mregtest.model.requests import ANYTHING
from mregtest.model.results import StepResult
from mregtest.model.source import file_of
from mregtest.model.verdicts import Inert, MutantVerdict, Survived, Unreached
from mregtest.model.world import BUILT_IN_AXES
from mregtest.mutation.baseline import GroupBaseline, WorldBaseline

_PICKS = 8
_FIRST_FILES = 4
_FIRST_TESTS = 60
_SLOW_STEPS = 100_000


@dataclass(frozen=True)
class LocatedMutant:
    """A mutant, and what is known about it before it runs."""

    mutant: Mutant
    source_map: SourceMap
    place: MutantLocation
    witness: InfectionSite | None


@dataclass(frozen=True)
class TrialPlan:
    """One mutant against one suite in one world."""

    subject: LocatedMutant
    world_baseline: WorldBaseline
    likely: tuple[int, ...]  # Positions to try first, in order.
    whole: bool  # If those pass, every scenario must run too.
    at_import: bool
    narrow: bool = True  # After a fresh import, `likely` needs only its own files collected.


def locate(mutant: Mutant, source_map: SourceMap) -> LocatedMutant:
    place = source_map.place(mutant)
    return LocatedMutant(mutant, source_map, place, infection_site_of(source_map, place, mutant))


def _is_costly(result: StepResult) -> bool:
    return result["steps"] > _SLOW_STEPS or result["python"]


class Planner:
    def __init__(self, suites: Sequence[GroupBaseline], subjects: Sequence[LocatedMutant]) -> None:
        self._suites = suites
        wanted = {subject.place.anchor for subject in subjects}
        for source_map in {subject.source_map for subject in subjects}:
            wanted.update(unit.probe for unit in source_map.units)
        for witness in filter(None, (subject.witness for subject in subjects)):
            wanted.update(witness.doubts, [witness.seen])
        self._references = [it for suite in suites for it in suite.world_baselines if it.results]
        self._wanted = wanted
        self._indexes: dict[WorldBaseline, dict[str, list[int]]] = {}
        self._hit = {probe for it in self._references for probe in it.load_hits & wanted}
        for hits in {result["hits"] for it in self._references for result in it.results}:
            self._hit |= wanted.intersection(hits)

    def rounds(self) -> Iterator[list[WorldBaseline]]:
        """Most mutants fall in the first world, so each suite has a round of its own there."""
        firsts = [suite.world_baselines[0] for suite in self._suites]
        yield from ([it] for it in firsts if it.results)
        later = [it for it in self._references if it not in firsts]
        yield sorted(later, key=lambda it: it.suite.world_baselines.index(it))

    def plan_everything(self, subject: LocatedMutant, world_baseline: WorldBaseline) -> TrialPlan:
        return TrialPlan(subject, world_baseline, (), whole=True, at_import=True)

    def plan(
        self, subject: LocatedMutant, world_baseline: WorldBaseline, touched: set[str]
    ) -> TrialPlan | None:
        """`touched` holds the axes that the mutant consulted in the first world."""
        suite, witness = world_baseline.suite, self._witness(subject)
        probes = witness.doubts if witness and witness.droppable else (subject.place.anchor,)
        if witness and self._is_known_harmless(subject, world_baseline):
            probes = witness.marks
        if self._hit.isdisjoint(probes):
            return None
        at_import = not world_baseline.load_hits.isdisjoint(probes)
        reaching = self._reaching(world_baseline, probes)
        if not at_import and not reaching:
            return None
        opened = self._opened(subject, world_baseline, touched)
        if world_baseline is not suite.world_baselines[0] and opened <= {"schedule"}:
            # The schedule can only matter where there is another thread or process.
            names = (
                world_baseline.novel | world_baseline.concurrent if opened else world_baseline.novel
            )
            pool = range(len(world_baseline.results)) if at_import else reaching
            novel = [at for at in pool if world_baseline.results[at]["name"] in names]
            if not suite.is_tests:
                return TrialPlan(subject, world_baseline, (), True, at_import) if novel else None
            likely = self._ordered(subject, world_baseline, novel)
            return TrialPlan(subject, world_baseline, likely, False, at_import) if likely else None
        if not suite.is_tests:
            return TrialPlan(subject, world_baseline, (), True, at_import)
        if at_import:
            return self._plan_import(subject, world_baseline, reaching)
        axes = subject.mutant.axes
        scopes = {scope for scope, hits in suite.lingering.items() if not hits.isdisjoint(probes)}
        lingers = suite.all_lingers or "" in scopes
        # State that a mutant leaks may be read by a test that never runs its line.
        leaks = (axes is None or "state" in axes) and world_baseline is suite.world_baselines[0]
        whole = lingers or leaks
        neighbours = [at for scope in scopes for at in world_baseline.positions_in.get(scope, ())]
        likely = self._ordered(subject, world_baseline, reaching, neighbours)
        return (
            TrialPlan(subject, world_baseline, likely, whole, False) if likely or lingers else None
        )

    def _plan_import(
        self, subject: LocatedMutant, world_baseline: WorldBaseline, reaching: list[int]
    ) -> TrialPlan:
        """Collecting costs most here, so some cheap tests in a few files go first."""
        results, every = world_baseline.results, range(len(world_baseline.results))
        candidates = chain([reaching], self._nearby(subject, world_baseline), [every])
        cheap = ([at for at in it if not _is_costly(results[at])] for it in candidates)
        ordered = self._ordered(subject, world_baseline, next(filter(None, cheap), []))
        files = [*dict.fromkeys(file_of(results[at]["name"]) for at in ordered)][:_FIRST_FILES]
        if files and 2 * len(world_baseline.positions_in[files[0]]) > len(
            every
        ):  # Little to spare.
            everything = self._ordered(subject, world_baseline, list(ordered), every)
            return TrialPlan(
                subject, world_baseline, everything, whole=False, at_import=True, narrow=False
            )
        likely = [at for at in ordered if file_of(results[at]["name"]) in files][:_FIRST_TESTS]
        return TrialPlan(subject, world_baseline, tuple(likely), whole=True, at_import=True)

    def _witness(self, subject: LocatedMutant) -> InfectionSite | None:
        witness = subject.witness
        return witness if witness and witness.seen in self._hit else None

    def _reaching(self, world_baseline: WorldBaseline, probes: Sequence[str]) -> list[int]:
        if world_baseline not in self._indexes:
            self._indexes[world_baseline] = world_baseline.index(self._wanted)
        index = self._indexes[world_baseline]
        return sorted({position for probe in probes for position in index.get(probe, ())})

    def _is_known_harmless(self, subject: LocatedMutant, world_baseline: WorldBaseline) -> bool:
        """Whether the first world has shown that leaving the call out has no other effect."""
        first, anchor = world_baseline.suite.world_baselines[0], [subject.place.anchor]
        if world_baseline is first or not world_baseline.load_hits.isdisjoint(anchor):
            return False
        reaching = self._reaching(world_baseline, anchor)
        return all(
            world_baseline.results[at]["name"] not in world_baseline.novel for at in reaching
        )

    @staticmethod
    def _opened(
        subject: LocatedMutant, world_baseline: WorldBaseline, touched: set[str]
    ) -> set[str]:
        """The axes through which the mutant may show here what it did not in the first world."""
        if subject.mutant.axes is None:
            return set(BUILT_IN_AXES)
        # A sorted listing hides the most, so any mutant that lists a folder sees other orders.
        axes = {*subject.mutant.axes, *touched.intersection({"dir-order"})}
        if "schedule" in axes & touched and not world_baseline.concurrent:
            return set(BUILT_IN_AXES)  # The threads are the mutant's own.
        if world_baseline is not world_baseline.suite.most_repeated:
            axes.discard("state")
        return set(filter(world_baseline.world.varies, axes))

    def _nearby(self, subject: LocatedMutant, world_baseline: WorldBaseline) -> Iterator[list[int]]:
        """For code that only runs at import: the tests of each function, from the next one on."""
        line = subject.mutant.span.line
        units = sorted(subject.source_map.units, key=lambda unit: unit.lines[1] < line)
        return (self._reaching(world_baseline, [unit.probe]) for unit in units)

    @staticmethod
    def _ordered(
        subject: LocatedMutant,
        world_baseline: WorldBaseline,
        reaching: list[int],
        also: Sequence[int] = (),
    ) -> tuple[int, ...]:
        """A few unlike tests that seem to be about this code, then the rest in their own order."""
        results, steps = world_baseline.results, world_baseline.steps
        names = {results[at]["name"] for at in reaching if steps[at].expected != ANYTHING}
        firsts = sorted(
            world_baseline.positions_of[name][0] for name in names - world_baseline.suite.fragile
        )
        word = subject.mutant.function.rpartition(".")[2].strip("_").lower()

        def promise(at: int) -> tuple[bool, bool, int]:
            result = results[at]
            costly = _is_costly(result) or "schedule" in result["touched"]
            return costly, word not in result["name"].lower(), len(result["hits"])

        families: dict[str, int] = {}
        for at in sorted(firsts, key=promise):
            families.setdefault(results[at]["name"].partition("[")[0], at)
            if len(families) == _PICKS:
                break
        picks = list(families.values())
        rest = {at for name in names for at in world_baseline.positions_of[name]}.union(also)
        return (*picks, *sorted(rest.difference(picks)))

    def missed(self, subject: LocatedMutant, *, ran: bool) -> MutantVerdict:
        """The verdict of a mutant that nothing caught."""
        anchor, witness = subject.place.anchor, self._witness(subject)
        if anchor not in self._hit:
            return Unreached("no scenario runs this line; add one that does.")
        if not self._is_trusted(anchor):
            return Unreached("only tests that were left out run this line; mend them.")
        if witness and self._hit.isdisjoint(witness.marks):
            return Inert(advice(witness, [it for suite in self._suites for it in suite.bounds]))
        if not ran:
            return Inert("only tests that were left out make this change matter; mend them.")
        return Survived(self._survival(subject))

    def _is_trusted(self, probe: str) -> bool:
        return any(
            probe in it.load_hits
            or any(it.steps[at].expected != ANYTHING for at in self._reaching(it, [probe]))
            for it in self._references
        )

    def _survival(self, subject: LocatedMutant) -> str:
        anchor = subject.place.anchor
        names = {
            it.suite.source.full_name(it.results[at]["name"]): None
            for it in self._references
            if it is it.suite.world_baselines[0]
            for at in self._reaching(it, [anchor])
        }
        if not names:
            return "no scenario notices this change; add one whose output depends on this line."
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        return (
            f"{next(iter(names))}{others} ran this line and noticed nothing; "
            "return, emit or assert what it affects."
        )
