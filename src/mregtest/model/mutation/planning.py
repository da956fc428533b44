"""Plans which scenarios each mutant must face, in which worlds and in what order.

A plan depends on the baseline alone, so neither the number of jobs nor a cache can change it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline, GroupBaseline, WorldBaseline
from mregtest.model.mutation.infection import InfectionSite, infection_site_of
from mregtest.model.mutation.ordering import is_costly, likeliest_first, named_after
from mregtest.model.mutation.reach import Reach
from mregtest.model.mutation.source_map import MutantLocation, SourceMap
from mregtest.model.probes import function_probe
from mregtest.model.requests import Step
from mregtest.model.results import ANYWHERE, IN_GLOBALS
from mregtest.model.source import file_of
from mregtest.model.world import BUILT_IN_AXES

# A mutant that may have to face the whole suite first faces at most this many files and tests.
_FIRST_FILES = 4
_FIRST_TESTS = 60


@dataclass(frozen=True)
class LocatedMutant:
    """A mutant, with what its source file says about it."""

    mutant: Mutant
    source_map: SourceMap
    location: MutantLocation
    infection_site: InfectionSite | None


@dataclass(frozen=True)
class TrialPlan:
    """One mutant against one group of scenarios in one world."""

    located: LocatedMutant
    baseline: WorldBaseline
    likely: tuple[int, ...] = ()  # The positions to try first, in order.
    whole: bool = True  # If those pass, every scenario of the group must run too.
    at_import: bool = False  # The mutated line runs at import, so a swap would come too late.
    narrow: bool = True  # After a fresh import, `likely` needs only its own files collected.
    # If those pass, the whole group must run unless they left the package's globals as usual.
    compares_globals: bool = False
    # In a world where only some tests have run, the rest are held to their plain traces.
    assumes_plain_traces: bool = False
    later_calls: bool = True  # A whole run repeats the tests as often as the world does.

    @property
    def switches(self) -> tuple[bool, ...]:
        """All that the plan says of how to run, for keys that must tell plans apart."""
        return tuple(value for value in vars(self).values() if isinstance(value, bool))

    @property
    def first_positions(self) -> tuple[int, ...]:
        """The positions of the first run: `likely`, or its start if a whole run would repeat it."""
        if not self.whole or self.baseline.is_partial:
            return self.likely
        is_most = 2 * len(self.likely) > len(self.all_steps)
        return self.likely[:_FIRST_TESTS] if is_most else self.likely

    @property
    def all_steps(self) -> list[Step]:
        """The steps of a whole run."""
        baseline = self.baseline
        if self.later_calls:
            return baseline.steps
        return [step for at, step in enumerate(baseline.steps) if baseline.first_call(at) == at]


def locate(mutant: Mutant, source_map: SourceMap) -> LocatedMutant:
    location = source_map.location_of(mutant)
    site = infection_site_of(source_map, location, mutant)
    return LocatedMutant(mutant, source_map, location, site)


def plan_trials(
    mutants: Sequence[Mutant],
    baseline: Baseline,
    source_map_of: Callable[[str], SourceMap],
    *,
    replayed: Mapping[str, frozenset[str]] | None = None,
    exhaustive: bool = False,
) -> list["MutantPlan"]:
    """Return a plan for each mutant. With `exhaustive`, it is every scenario in every world.

    `replayed` gives, by the mutant's id, the tests that were replayed for it.
    """
    located = [locate(mutant, source_map_of(mutant.path)) for mutant in mutants]
    probes = {one.location.probe for one in located}
    for source_map in {one.source_map for one in located}:
        probes.add(function_probe(source_map.path, ""))
        probes.update(function.probe for function in source_map.functions)
    for site in filter(None, (one.infection_site for one in located)):
        probes.update(site.doubts, [site.seen])
    reach, replayed = Reach(baseline, probes), replayed or {}
    return [
        MutantPlan(one, reach.with_replayed(replayed.get(one.mutant.id, frozenset())), exhaustive)
        for one in located
    ]


@dataclass(frozen=True)
class MutantPlan:
    """The trials of one mutant. Each is worked out on demand, since most are never needed."""

    located: LocatedMutant
    reach: Reach
    exhaustive: bool = False

    @property
    def mutant(self) -> Mutant:
        return self.located.mutant

    @property
    def observed_site(self) -> InfectionSite | None:
        """The mutant's infection site, if the baseline ever evaluated it."""
        site = self.located.infection_site
        return site if site and self.reach.includes_any([site.seen]) else None

    def runs_at_import(self, world: WorldBaseline) -> bool:
        return self.located.location.probe in world.load_hits

    def trial_in(self, world: WorldBaseline, touched: set[str]) -> TrialPlan | None:
        """Return the trial that this world calls for, or None if it could show nothing new.

        `touched` holds the axes that the mutant consulted in its trials so far.
        """
        if not world.results or (world.is_partial and not self.reach.replayed_tests):
            return None
        if self.exhaustive:
            return TrialPlan(self.located, world, at_import=True)
        if world.is_partial and self.faces_all_tests_in_every_world(world.group.plain):
            return TrialPlan(self.located, world, at_import=True, assumes_plain_traces=True)
        probes = self._probes_that_matter(world)
        if not self.reach.includes_any(probes):
            return None
        at_import = not world.load_hits.isdisjoint(probes)
        reaching = self.reach.positions(world, probes)
        if not at_import and not reaching:
            return None
        if at_import and world.is_partial:
            return TrialPlan(self.located, world, at_import=True)
        axes = self._axes_that_matter(world, touched)
        if not world.is_plain and axes <= {"schedule"}:
            candidates = range(len(world.results)) if at_import else reaching
            trial = self._trial_of_novel(world, candidates, may_race=bool(axes))
        elif not world.group.is_tests:
            trial = TrialPlan(self.located, world)
        elif at_import:
            trial = self._trial_by_import(world, reaching)
        else:
            trial = self._trial_of_reaching(world, reaching, probes)
        if trial and world.group.is_tests and "state" not in axes:
            trial = _without_later_calls(trial, reaching)
        return trial and replace(trial, at_import=at_import or self.runs_at_import(world))

    def entry_probe(self, plain: WorldBaseline) -> str:
        """Return the probe of the function or module through which the mutant takes effect."""
        location = self.located.location
        function = location.function or location.default_of
        if function is None or function.probe in plain.load_hits:
            return function_probe(self.mutant.path, "")
        return function.probe

    def faces_all_tests_in_every_world(self, plain: WorldBaseline) -> bool:
        """Return True if it changes a value at import, and needs each test once in every world."""
        axes, site = set(self.mutant.axes or ()), self.observed_site
        return (
            self.runs_at_import(plain)
            and self.entry_probe(plain) in plain.load_hits
            and not (site and plain.load_hits.isdisjoint(site.marks))
            and "state" not in axes
            and any(map(plain.world.varies, axes - {"schedule"}))
        )

    def lingers_for_all(self, group: GroupBaseline, probes: Sequence[str]) -> bool:
        """Return True if every test must run, since any may depend on one that hit these probes.

        If that could only be through globals, it is cheaper to compare those after a few tests.
        """
        scopes = group.lingering_scopes(probes)
        if group.may_all_depend_on_each_other or ANYWHERE in scopes:
            return True
        are_many = 2 * len(self.reach.positions(group.plain, probes)) > len(group.plain.results)
        return are_many and IN_GLOBALS in scopes

    @property
    def may_add_a_race(self) -> bool:
        """Whether its operator names `schedule` as the first of its axes."""
        return (self.mutant.axes or ())[:1] == ("schedule",)

    def schedule_trials(self) -> Iterator[tuple[GroupBaseline, int, tuple[int, ...]]]:
        """Yield each further schedule to try: its group, its number and the positions to run."""
        baseline = self.reach.baseline
        for group in baseline.groups if self.may_add_a_race else ():
            plain, probes = group.plain, [self.located.location.probe]
            every = range(len(plain.results))
            budgets = {
                at: baseline.schedules.get(group.source.full_name(plain.results[at]["name"]), 0)
                for at in (
                    every if self.runs_at_import(plain) else self.reach.positions(plain, probes)
                )
            }
            for number in range(max(budgets.values(), default=0)):
                yield group, number, tuple(at for at, most in budgets.items() if number < most)

    def _probes_that_matter(self, world: WorldBaseline) -> Sequence[str]:
        """Return the probes of which a call must have hit one for the mutant to affect it."""
        site, default_of = self.observed_site, self.located.location.default_of
        # The plain world has tried every test, in case one looks at the signature.
        if default_of and not world.is_plain and default_of.probe not in world.load_hits:
            return (default_of.probe,)
        if site and self._is_known_harmless(world):
            return site.marks
        if site and site.droppable:
            return site.doubts
        return (self.located.location.probe,)

    def _is_known_harmless(self, world: WorldBaseline) -> bool:
        """Return True if the plain world has shown that dropping the call has no side effect."""
        probe = self.located.location.probe
        if world.is_plain or probe in world.load_hits:
            return False
        names = (world.results[at]["name"] for at in self.reach.positions(world, [probe]))
        novel, drawing = world.novel_scenarios, world.scenarios_that_draw_input
        return not any(name in novel or name in drawing for name in names)

    def _axes_that_matter(self, world: WorldBaseline, touched: set[str]) -> set[str]:
        """Return the axes through which the mutant may show here what the plain world hid."""
        if self.mutant.axes is None:
            return set(BUILT_IN_AXES)
        # A sorted listing hides the most, so any mutant that lists a folder sees other orders.
        axes = {*self.mutant.axes, *touched.intersection({"dir-order"})}
        has_threads = (world.group.plain if world.is_partial else world).concurrent_scenarios
        if "schedule" in axes & touched and not has_threads:
            return set(BUILT_IN_AXES)  # The threads are the mutant's own.
        if world is not world.group.most_repeated:
            axes.discard("state")
        return set(filter(world.world.varies, axes))

    def _trial_of_novel(
        self, world: WorldBaseline, candidates: Sequence[int], *, may_race: bool
    ) -> TrialPlan | None:
        """Plan only the scenarios that behave here as in no earlier world, or that may race."""
        names = world.novel_scenarios
        if self.mutant.axes != ("schedule",):  # Other inputs do not make a lone thread race.
            names = names | world.scenarios_that_draw_input
        if may_race:
            names = names | world.concurrent_scenarios
        novel = [at for at in candidates if world.results[at]["name"] in names]
        if not world.group.is_tests:
            return TrialPlan(self.located, world) if novel else None
        likely = likeliest_first(self.mutant, world, novel)
        if not likely:
            return None
        return TrialPlan(self.located, world, likely, whole=False)

    def _trial_of_reaching(
        self, world: WorldBaseline, reaching: list[int], probes: Sequence[str]
    ) -> TrialPlan | None:
        """Plan the tests that reach the mutant, and those that may see what it leaves behind."""
        group, axes = world.group, self.mutant.axes
        scopes = group.lingering_scopes(probes)
        lingers = self.lingers_for_all(group, probes)
        # State that a mutant leaks may be read by a test that never runs its line.
        may_leak_state = world.is_plain and (axes is None or "state" in axes)
        same_files = [at for file in scopes for at in world.positions_by_file.get(file, ())]
        whole = lingers or may_leak_state
        compares_globals = not whole and IN_GLOBALS in scopes
        # A test that is not trusted can still leave something for one that is.
        also = [*same_files, *(reaching if compares_globals else ())]
        likely = likeliest_first(self.mutant, world, reaching, also)
        if not likely and not lingers and IN_GLOBALS not in scopes:
            return None
        return TrialPlan(self.located, world, likely, whole, compares_globals=compares_globals)

    def _trial_by_import(self, world: WorldBaseline, reaching: list[int]) -> TrialPlan:
        """Plan every test, after some cheap ones in a few files, since collecting costs most."""
        results, every = world.results, range(len(world.results))
        line = self.located.source_map.lines[self.mutant.span.line - 1]
        if named := named_after(line, world):
            return TrialPlan(self.located, world, named)
        cheap: list[int] = []
        for candidates in chain([reaching], self._tests_of_nearby_functions(world), [every]):
            if cheap := [at for at in candidates if not is_costly(results[at])]:
                break
        ordered = likeliest_first(self.mutant, world, cheap)
        files = [*dict.fromkeys(file_of(results[at]["name"]) for at in ordered)][:_FIRST_FILES]
        if files and 2 * len(world.positions_by_file[files[0]]) > len(every):
            # One file holds most of the suite, so collecting it alone would save little.
            likely = likeliest_first(self.mutant, world, ordered, every)
            return TrialPlan(self.located, world, likely, whole=False, narrow=False)
        in_files = [at for at in ordered if file_of(results[at]["name"]) in files]
        return TrialPlan(self.located, world, tuple(in_files[:_FIRST_TESTS]))

    def _tests_of_nearby_functions(self, world: WorldBaseline) -> Iterator[list[int]]:
        """Yield the calls that reach each function of the file, from the mutant's line on."""
        line, functions = self.mutant.span.line, self.located.source_map.functions
        for function in sorted(functions, key=lambda function: function.lines[1] < line):
            yield self.reach.positions(world, [function.probe])


def _without_later_calls(trial: TrialPlan, reaching: Sequence[int]) -> TrialPlan:
    """Return the trial with one call of each test, unless a later one meets the mutant anew."""
    world, reached = trial.baseline, set(reaching)
    for position in reaching:
        first = world.first_call(position)
        if first not in reached or world.results[first]["hash"] != world.results[position]["hash"]:
            return trial
    likely = tuple(at for at in trial.likely if world.first_call(at) == at)
    return replace(trial, likely=likely, later_calls=False)
