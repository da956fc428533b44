"""Which scenarios each mutant must face, in which worlds and in what order.

A plan depends on the baseline alone, so neither the number of jobs nor a cache can change it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.infection import Witness, advice, witness_for
from mregtest.model.mutation.source_map import Anatomy, Place
from mregtest.model.protocol import ANYTHING, Result, file_of
from mregtest.model.verdicts import Inert, MutantVerdict, Survived, Unreached
from mregtest.model.world import BUILT_IN_AXES
from mregtest.mutation.baseline import Reference, Suite

_PICKS = 8
_FIRST_FILES = 4
_FIRST_TESTS = 60
_SLOW_STEPS = 100_000


@dataclass(frozen=True)
class Subject:
    """A mutant, and what is known about it before it runs."""

    mutant: Mutant
    anatomy: Anatomy
    place: Place
    witness: Witness | None


@dataclass(frozen=True)
class Plan:
    """One mutant against one suite in one world."""

    subject: Subject
    reference: Reference
    likely: tuple[int, ...]  # Positions to try first, in order.
    whole: bool  # If those pass, every scenario must run too.
    at_import: bool
    narrow: bool = True  # After a fresh import, `likely` needs only its own files collected.


def subject_of(mutant: Mutant, anatomy: Anatomy) -> Subject:
    place = anatomy.place(mutant)
    return Subject(mutant, anatomy, place, witness_for(anatomy, place, mutant))


def _is_costly(result: Result) -> bool:
    return result["steps"] > _SLOW_STEPS or result["python"]


class Planner:
    def __init__(self, suites: Sequence[Suite], subjects: Sequence[Subject]) -> None:
        self._suites = suites
        wanted = {subject.place.anchor for subject in subjects}
        for anatomy in {subject.anatomy for subject in subjects}:
            wanted.update(unit.probe for unit in anatomy.units)
        for witness in filter(None, (subject.witness for subject in subjects)):
            wanted.update(witness.doubts, [witness.seen])
        self._references = [it for suite in suites for it in suite.references if it.results]
        self._wanted = wanted
        self._indexes: dict[Reference, dict[str, list[int]]] = {}
        self._hit = {probe for it in self._references for probe in it.load_hits & wanted}
        for hits in {result["hits"] for it in self._references for result in it.results}:
            self._hit |= wanted.intersection(hits)

    def rounds(self) -> Iterator[list[Reference]]:
        """Most mutants fall in the first world, so each suite has a round of its own there."""
        firsts = [suite.references[0] for suite in self._suites]
        yield from ([it] for it in firsts if it.results)
        later = [it for it in self._references if it not in firsts]
        yield sorted(later, key=lambda it: it.suite.references.index(it))

    def plan_everything(self, subject: Subject, reference: Reference) -> Plan:
        return Plan(subject, reference, (), whole=True, at_import=True)

    def plan(self, subject: Subject, reference: Reference, touched: set[str]) -> Plan | None:
        """`touched` holds the axes that the mutant consulted in the first world."""
        suite, witness = reference.suite, self._witness(subject)
        probes = witness.doubts if witness and witness.droppable else (subject.place.anchor,)
        if witness and self._is_known_harmless(subject, reference):
            probes = witness.marks
        if self._hit.isdisjoint(probes):
            return None
        at_import = not reference.load_hits.isdisjoint(probes)
        reaching = self._reaching(reference, probes)
        if not at_import and not reaching:
            return None
        opened = self._opened(subject, reference, touched)
        if reference is not suite.references[0] and opened <= {"schedule"}:
            # The schedule can only matter where there is another thread or process.
            names = reference.novel | reference.concurrent if opened else reference.novel
            pool = range(len(reference.results)) if at_import else reaching
            novel = [at for at in pool if reference.results[at]["name"] in names]
            if not suite.is_tests:
                return Plan(subject, reference, (), True, at_import) if novel else None
            likely = self._ordered(subject, reference, novel)
            return Plan(subject, reference, likely, False, at_import) if likely else None
        if not suite.is_tests:
            return Plan(subject, reference, (), True, at_import)
        if at_import:
            return self._plan_import(subject, reference, reaching)
        axes = subject.mutant.axes
        scopes = {scope for scope, hits in suite.lingering.items() if not hits.isdisjoint(probes)}
        lingers = suite.all_lingers or "" in scopes
        # State that a mutant leaks may be read by a test that never runs its line.
        leaks = (axes is None or "state" in axes) and reference is suite.references[0]
        whole = lingers or leaks
        neighbours = [at for scope in scopes for at in reference.positions_in.get(scope, ())]
        likely = self._ordered(subject, reference, reaching, neighbours)
        return Plan(subject, reference, likely, whole, False) if likely or lingers else None

    def _plan_import(self, subject: Subject, reference: Reference, reaching: list[int]) -> Plan:
        """Collecting costs most here, so some cheap tests in a few files go first."""
        results, every = reference.results, range(len(reference.results))
        candidates = chain([reaching], self._nearby(subject, reference), [every])
        cheap = ([at for at in it if not _is_costly(results[at])] for it in candidates)
        ordered = self._ordered(subject, reference, next(filter(None, cheap), []))
        files = [*dict.fromkeys(file_of(results[at]["name"]) for at in ordered)][:_FIRST_FILES]
        if files and 2 * len(reference.positions_in[files[0]]) > len(every):  # Little to spare.
            everything = self._ordered(subject, reference, list(ordered), every)
            return Plan(subject, reference, everything, whole=False, at_import=True, narrow=False)
        likely = [at for at in ordered if file_of(results[at]["name"]) in files][:_FIRST_TESTS]
        return Plan(subject, reference, tuple(likely), whole=True, at_import=True)

    def _witness(self, subject: Subject) -> Witness | None:
        witness = subject.witness
        return witness if witness and witness.seen in self._hit else None

    def _reaching(self, reference: Reference, probes: Sequence[str]) -> list[int]:
        if reference not in self._indexes:
            self._indexes[reference] = reference.index(self._wanted)
        index = self._indexes[reference]
        return sorted({position for probe in probes for position in index.get(probe, ())})

    def _is_known_harmless(self, subject: Subject, reference: Reference) -> bool:
        """Whether the first world has shown that leaving the call out has no other effect."""
        first, anchor = reference.suite.references[0], [subject.place.anchor]
        if reference is first or not reference.load_hits.isdisjoint(anchor):
            return False
        reaching = self._reaching(reference, anchor)
        return all(reference.results[at]["name"] not in reference.novel for at in reaching)

    @staticmethod
    def _opened(subject: Subject, reference: Reference, touched: set[str]) -> set[str]:
        """The axes through which the mutant may show here what it did not in the first world."""
        if subject.mutant.axes is None:
            return set(BUILT_IN_AXES)
        # A sorted listing hides the most, so any mutant that lists a folder sees other orders.
        axes = {*subject.mutant.axes, *touched.intersection({"dir-order"})}
        if "schedule" in axes & touched and not reference.concurrent:
            return set(BUILT_IN_AXES)  # The threads are the mutant's own.
        if reference is not reference.suite.most_repeated:
            axes.discard("state")
        return set(filter(reference.world.varies, axes))

    def _nearby(self, subject: Subject, reference: Reference) -> Iterator[list[int]]:
        """For code that only runs at import: the tests of each function, from the next one on."""
        line = subject.mutant.span.line
        units = sorted(subject.anatomy.units, key=lambda unit: unit.lines[1] < line)
        return (self._reaching(reference, [unit.probe]) for unit in units)

    @staticmethod
    def _ordered(
        subject: Subject, reference: Reference, reaching: list[int], also: Sequence[int] = ()
    ) -> tuple[int, ...]:
        """A few unlike tests that seem to be about this code, then the rest in their own order."""
        results, steps = reference.results, reference.steps
        names = {results[at]["name"] for at in reaching if steps[at].expected != ANYTHING}
        firsts = sorted(reference.positions_of[name][0] for name in names - reference.suite.fragile)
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
        rest = {at for name in names for at in reference.positions_of[name]}.union(also)
        return (*picks, *sorted(rest.difference(picks)))

    def missed(self, subject: Subject, *, ran: bool) -> MutantVerdict:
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

    def _survival(self, subject: Subject) -> str:
        anchor = subject.place.anchor
        names = {
            it.suite.source.full_name(it.results[at]["name"]): None
            for it in self._references
            if it is it.suite.references[0]
            for at in self._reaching(it, [anchor])
        }
        if not names:
            return "no scenario notices this change; add one whose output depends on this line."
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        return (
            f"{next(iter(names))}{others} ran this line and noticed nothing; "
            "return, emit or assert what it affects."
        )
