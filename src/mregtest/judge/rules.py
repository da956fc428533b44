"""The order in which mutants face tests and worlds. It is a pure function of what is observed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from threading import Event
from typing import Protocol, TypeVar

from mregtest.judge.estimate import Estimate
from mregtest.judge.group_trials import GroupTrials
from mregtest.judge.located import Group, LocatedMutant, in_groups
from mregtest.judge.nearest import nearest_tests, spread, tests_for_other_worlds
from mregtest.judge.suite import Suite, Tests
from mregtest.judge.trials import FEW_TESTS, MANY_TESTS, Catch, Trial, Trials
from mregtest.replay.groups import WorldRun
from mregtest.reports.progress import Progress
from mregtest.worlds.world import World

_Item = TypeVar("_Item")
_Mutants = Sequence[LocatedMutant]

_SAMPLE = 64


class Runs(Protocol):
    """All that the rules ask of the machine."""

    has_forks: bool  # If not, each trial costs a new interpreter.

    def observe(self, trial: Trial) -> WorldRun: ...

    def map(self, work: Callable[[_Item], object], items: Iterable[_Item]) -> object:
        """Call `work` for each item, side by side."""

    def collect(self, suite: Suite, tests: Collection[str], *, imports: bool) -> None:
        """Have the other worlds collect these tests, and with `imports`, fork before they do."""

    def replay(self, suite: Suite, needed: Collection[str], wanted: Collection[str]) -> None:
        """Run tests in every world with no mutant, and update the suite's trust in them."""

    def schedules(self, suite: Suite, tests: Collection[str]) -> Mapping[str, int]:
        """Return how many further schedules each of these tests passes, if it shares data."""


class Judge:
    """Takes mutants through the steps that follow the first pass."""

    def __init__(
        self,
        suites: Sequence[Suite],
        runs: Runs,
        progress: Progress,
        estimate: Estimate,
        *,
        is_reference: bool = False,
    ) -> None:
        """A reference tries each mutant alone, on every test in every world."""
        self.trials = Trials(runs.observe)
        self.likely_misses: set[str] = set()  # These go straight to the whole suite, in groups.
        # For each mutant, how many tests of each suite it has faced in each world.
        self.faced: dict[str, dict[tuple[Suite, World], int]] = defaultdict(dict)
        self.past_plain_world: set[str] = set()
        self._group_trials = GroupTrials(self.trials)
        self._suites = suites
        self._runs = runs
        self._progress = progress
        self._estimate = estimate
        self._is_reference = is_reference

    def judge(self, mutants: _Mutants) -> None:
        """Try the mutants. Those that `trials.catches` lacks afterwards are missed."""
        catches, every = self.trials.catches, mutants
        while mutants:
            for suite in self._suites:
                self._in_plain_world(suite, self._left(mutants))
            self.past_plain_world.update(one.id for one in mutants)
            dropped: list[LocatedMutant] = []
            for suite in self._suites:
                left = [one for one in self._left(mutants) if one not in dropped]
                dropped += self._in_other_worlds(suite, left, mutants)
            for one in every:
                if one.id in catches and not catches[one.id].stands:
                    del catches[one.id]
                    if one not in dropped:
                        dropped.append(one)
            self.past_plain_world.difference_update(one.id for one in dropped)
            mutants = dropped

    def _left(self, mutants: _Mutants) -> list[LocatedMutant]:
        return [one for one in mutants if one.id not in self.trials.catches]

    def _each(self, label: str, work: Callable[[_Item], None], items: Sequence[_Item]) -> None:
        def counted(item: _Item) -> None:
            work(item)
            self._progress.advance()

        if items:
            self._progress.stage(label, len(items))
            self._runs.map(counted, items)

    def _to_try(self, suite: Suite, world: World, mutants: _Mutants) -> list[LocatedMutant]:
        """Return the mutants that can make a difference in this world."""
        return [
            one
            for one in mutants
            if self._is_reference or suite.is_reached(suite.probes_of(one, world), world)
        ]

    def _trials(
        self, suite: Suite, world: World, tests: Mapping[LocatedMutant, Sequence[str]]
    ) -> list[Trial]:
        """Return a trial for each group of these mutants, on the tests of all its members."""
        for one, own in tests.items():
            self.faced[one.id][suite, world] = sum(suite.trust_in(t).judges_mutants for t in own)
        return [
            Trial(suite, world, suite.in_order(set().union(*{tests[one] for one in group})), group)
            for group in self._groups([*tests])
        ]

    def _groups(self, mutants: _Mutants) -> list[Group]:
        if self._is_reference:
            return [(one,) for one in mutants]
        return in_groups(mutants, self._group_trials.clashes)

    def _in_plain_world(self, suite: Suite, mutants: _Mutants) -> None:
        """Try each mutant alone on its nearest tests, and the rest together on all tests."""
        world = suite.plain.world
        mutants = self._to_try(suite, world, mutants)

        def try_nearest(one: LocatedMutant) -> None:
            tests = nearest_tests(suite, one)
            # Most catches are by the first test, and one more fork costs less than the others.
            split = self._runs.has_forks and not suite.is_reached_at_load([one.location.probe])
            for some in filter(None, (tests[:split], tests[split:])):
                if one.id not in self.trials.catches:
                    self.trials.alone(Trial(suite, world, suite.in_order(some), (one,)))

        alone = [one for one in mutants if one.id not in self.likely_misses or not suite.is_tests]
        self._progress.expect(*self._estimate.alone(suite, alone, has_forks=self._runs.has_forks))
        self._each("Trying each mutant", try_nearest, [] if self._is_reference else alone)
        trusted = [test for test in suite.tests if suite.trust_in(test).judges_mutants]
        if len(trusted) > MANY_TESTS and not self._is_reference:
            unsure: _Mutants = mutants
            while unsure := self.trials.drop_unsteady(suite, world, unsure):
                self._each("Trying each mutant", try_nearest, unsure)
            # A mutant that changes most tests would spoil a whole pass for the rest of its group.
            sample = dict.fromkeys(self._left(mutants), spread(suite, trusted, _SAMPLE))
            trials = self._trials(suite, world, sample)
            self._each("Trying a sample", self._group_trials.together, trials)
        self._on_all_tests(suite, mutants)
        for one in self._left(mutants):
            where = f"{one.id}  {one.mutant.operator}  {one.mutant.path}:{one.mutant.span.line}"
            self._progress.result(f"{where}  not caught by {suite.source.label} in the plain world")

    def _on_all_tests(self, suite: Suite, mutants: _Mutants) -> None:
        """Try the mutants in groups, which are made anew for those that a pass did not clear."""
        cleared = set[LocatedMutant]()
        # The first passes find the mutants that loop. Later, haste would only stop slow tests.
        is_hasty = len(suite.tests) > FEW_TESTS

        def try_group(trial: Trial) -> None:
            if self._group_trials.clears(trial._replace(is_hasty=is_hasty)):
                cleared.update(trial.mutants)

        while left := [one for one in self._left(mutants) if one not in cleared]:
            trials = self._trials(suite, suite.plain.world, dict.fromkeys(left, suite.tests))
            self._progress.expect(*self._estimate.together(suite, len(trials)))
            if not suite.is_tests and not self._is_reference:
                return  # A declared scenario has faced each of them alone.
            self._each("Trying the rest together", try_group, trials)
            is_hasty = False

    def _in_other_worlds(self, suite: Suite, left: _Mutants, mutants: _Mutants) -> _Mutants:
        """Replay the witnesses, and try the mutants that are left. Return those to judge anew."""
        is_whole = self._estimate.is_thorough or not suite.is_tests
        chosen: dict[LocatedMutant, Tests] = {
            one: suite.tests if is_whole else tuple(tests_for_other_worlds(suite, one))
            for one in left
        }
        left = [one for one in left if chosen[one]]
        wanted = set() if is_whole else set().union(*chosen.values())
        catches = self._catches_in(suite, mutants)
        # A catch is likely to fall if its control has differed from the first pass.
        unsure = [catch.trial.mutants[0] for catch in catches if not catch.is_usual]
        later = [test for one in unsure for test in tests_for_other_worlds(suite, one)]
        witnesses = [catch.test for catch in catches]
        imports = any(suite.is_reached_at_load([one.location.probe]) for one in left)
        self._runs.collect(suite, {*wanted, *witnesses, *later}, imports=imports)
        self._progress.expect(*self._estimate.replay(suite))
        dropped = self._replay(suite, mutants, wanted)

        def trials_in(world: World) -> list[Trial]:
            tests = {one: chosen[one] for one in self._to_try(suite, world, self._left(left))}
            return self._trials(suite, world, tests)

        self._progress.expect(*self._estimate.other_worlds(suite))
        self._in_turn(trials_in, suite.worlds[1:] if left else [])
        racing = [one for one in self._left(left) if (one.mutant.axes or ())[:1] == ("schedule",)]
        self._in_further_schedules(suite, racing)
        return [*dropped, *self._replay(suite, mutants, ())]

    def _in_turn(self, trials_in: Callable[[World], list[Trial]], worlds: list[World]) -> None:
        """Run the worlds side by side, and follow up their differences one world at a time.

        The earliest world then has each catch, and no mutant is hunted in two at once.
        """
        done = [Event() for _ in worlds]

        def try_world(position: int) -> None:
            try:
                for trial in trials_in(worlds[position]):
                    self.trials.observe(trial)
                for earlier in done[:position]:
                    earlier.wait()
                for trial in trials_in(worlds[position]):
                    self._group_trials.together(trial)
            finally:
                done[position].set()

        self._each("Trying other worlds", try_world, range(len(worlds)))

    def _catches_in(self, suite: Suite, mutants: _Mutants) -> list[Catch]:
        found = (self.trials.catches.get(one.id) for one in mutants)
        return [catch for catch in found if catch and catch.trial.suite is suite]

    def _replay(self, suite: Suite, mutants: _Mutants, wanted: Collection[str]) -> _Mutants:
        """Replay the tests that catches rest on. Drop each catch that no longer stands."""
        catches, own = self.trials.catches, self._catches_in(suite, mutants)
        self._runs.replay(suite, {catch.test for catch in own}, wanted)

        def check(catch: Catch) -> None:
            if again := self.trials.confirmed(catch.trial, catch.test):
                catches[catch.trial.mutants[0].id] = again
            else:
                del catches[catch.trial.mutants[0].id]

        self._runs.map(check, own)
        return self._left([catch.trial.mutants[0] for catch in own])

    def _in_further_schedules(self, suite: Suite, mutants: _Mutants) -> None:
        """Try each mutant that may add a race on the tests whose threads share data."""
        plain, probes = suite.plain.world, {one: [one.location.probe] for one in mutants}
        tests = {
            one: suite.tests if suite.is_reached_at_load(own) else suite.reaching(own)
            for one, own in probes.items()
        }
        passed = self._runs.schedules(suite, set().union(*tests.values()))

        def trials_of(group: _Mutants) -> Iterator[Trial]:
            own = suite.in_order(test for one in group for test in tests[one])
            for number in range(max(passed.values())):
                if some := tuple(test for test in own if number < passed.get(test, 0)):
                    yield Trial(suite, plain.with_schedule(number), some, tuple(group))

        def try_schedules(group: _Mutants) -> None:
            # A race of the group may need another schedule when its mutant is alone.
            if len(group) > 1 and not any(map(self.trials.noticing, trials_of(group))):
                return
            for one in group:
                for trial in trials_of([one]):
                    if one.id not in self.trials.catches:
                        self.trials.alone(trial)

        threaded = [one for one in tests if passed.keys() & tests[one]]
        self._each("Trying further schedules", try_schedules, self._groups(threaded))
