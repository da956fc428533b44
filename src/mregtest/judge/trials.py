"""Finds which mutants make a difference to some tests, and confirms each catch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple, Self

from mregtest._bisection import smallest
from mregtest.judge.located import Clash, LocatedMutant, in_groups
from mregtest.judge.nearest import cost, spread, weight
from mregtest.judge.suite import Suite, Tests
from mregtest.replay.groups import WorldRun
from mregtest.worker.protocol.results import CallResult
from mregtest.worker.protocol.source import file_of
from mregtest.worlds.world import FIRST_FURTHER_SCHEDULE, World

_CONTROLS_WHEN_UNSURE = 4
# A witness is replayed in every world, and repeated if it varies. With this many, one control does.
_ENOUGH_WORLDS = 5
_WITNESSES_TO_TRY = 3
_FEW_TESTS = 32

_Group = tuple[LocatedMutant, ...]


class Trial(NamedTuple):
    """Some tests, in order and in one process, in one world and with some mutants in place."""

    suite: Suite
    world: World
    tests: Tests
    mutants: _Group
    is_control: bool = False  # The code is loaded as for these mutants, and is not changed.
    repeat: int = 0  # Tells equal trials apart. Each control has another heap and schedule.
    is_fresh: bool = False  # It needs an interpreter of its own, and no fork.
    # A test that takes far more steps than usual fails early, and the run goes on. That only shows
    # where to look, since the test may have come to an end.
    is_hasty: bool = False

    def control(self, number: int = 1) -> Self:
        return self._replace(is_control=True, repeat=number)

    def up_to(self, test: str) -> Self:
        is_known = test in self.tests
        return self._replace(tests=self.tests[: self.tests.index(test) + 1]) if is_known else self


class Catch(NamedTuple):
    """A trial of one mutant, and its witness: the test that differs from the control."""

    trial: Trial
    test: str
    was: CallResult | None  # Its call in the control. None if only the mutant brings it about.
    now: CallResult

    @property
    def stands(self) -> bool:
        """False once later controls have shown that the witness differs so by chance."""
        return self.was is None or self.trial.suite.differs(self.was, self.now)


class Trials:
    """The catches so far, and the ways to find more. All code runs through `observe`."""

    def __init__(self, observe: Callable[[Trial], WorldRun]) -> None:
        self.catches: dict[str, Catch] = {}  # By the mutant's id.
        self.clashes: tuple[Clash, ...] = ()
        self.on_catch: Callable[[Catch], None] = lambda catch: None
        self._observe = observe
        # The first trial in which a mutant alone gave a test this hash in this world.
        self._first_seen: dict[tuple[str, World, str, str], Trial] = {}

    def alone(self, trial: Trial) -> None:
        """Try one mutant. A witness that needs few tests before it is preferred."""
        suite, run = trial.suite, self._observe(trial)
        for test in _cheapest(suite, suite.differing(run, suite.guess(trial.world)))[:1]:
            self._is_repeat(trial, run.calls[test][0])
            if self.keep(trial._replace(tests=(test,)), test):
                return
        shown = self.noticing(trial)
        singles = (trial._replace(tests=(test,)) for test in _cheapest(suite, shown))
        if any(self.noticing(one) and self.keep(one, *one.tests) for one in singles):
            return
        for test in shown:
            if self.keep(self._narrowed(trial, test), test) or self.keep(trial, test):
                return

    def first_run(self, trial: Trial) -> WorldRun:
        """Run a group. On a large suite it is hasty, so that one loop does not cost a pass."""
        is_hasty = len(trial.tests) > _FEW_TESTS and trial.tests == trial.suite.tests
        return self._observe(trial._replace(is_hasty=is_hasty))

    def together(self, trial: Trial) -> None:
        """Try a group in one run, and find the mutant behind each difference."""
        if not (trial := self._uncaught(trial)).mutants or not trial.tests:
            return
        suite, run = trial.suite, self.first_run(trial)
        changed = suite.differing(run, suite.guess(trial.world))
        if len(trial.tests) > _FEW_TESTS:
            changed = self._left_unexplained(trial, run, changed)
        if changed and len(groups := self._apart(trial)) > 1:
            for group in groups:
                self.together(group.up_to(changed[-1]))
            changed = []
        if changed and self._uncaught(trial) == trial:
            if shown := self.noticing(trial):
                self.doubt(trial._replace(tests=tuple(filterfalse(suite.is_replayed, shown))))
                self._blame(trial)
            # These passed in an interpreter of their own, and fail in every fork.
            control = self._observe(trial.control())
            if failing := [test for test in changed if _fails(test, control)]:
                is_whole = trial.tests == suite.tests
                self._blame(trial.up_to(failing[-1])._replace(is_fresh=is_whole))
            changed = []
        has_catches = self._uncaught(trial) != trial
        if has_catches and run.interrupted:
            self.together(trial)
        elif run.interrupted:  # A test ended the process, and no one mutant is to blame.
            self._try_after(trial, run.sequence[-1]["name"])
        else:
            if has_catches and changed:  # The tests after these have cleared the whole group.
                self.together(trial.up_to(changed[-1]))
            self._try_hidden(trial, run)

    def confirmed(self, trial: Trial, test: str) -> Catch | None:
        """Return a catch if the test agrees with itself in the controls, and differs twice."""
        suite, axes = trial.suite, trial.mutants[0].mutant.axes or ()
        run, control = self._observe(trial), self._observe(trial.control())
        if not suite.difference(test, run, control):
            return None
        is_usual = not suite.difference(test, control, suite.guess(trial.world))
        if suite.compares_trace(test):
            is_sure = len(suite.worlds) >= _ENOUGH_WORLDS
            self.doubt(trial, 1 + (not is_usual) if is_sure else _CONTROLS_WHEN_UNSURE)
            # Forks can agree on an address, and few worlds may not have shown that it varies.
            if suite.is_tests and not (is_sure or is_usual):
                fresh = self._observe(trial.control()._replace(is_fresh=True))
                suite.doubt(
                    test, [one.calls[test][0] for one in (control, fresh) if _passes(test, one)]
                )
        if not (calls := suite.difference(test, run, control)) or not (is_usual or suite.is_tests):
            return None
        if calls[1].get("limit"):  # A further schedule is slow, which says nothing of a race.
            stands = trial.world.index < FIRST_FURTHER_SCHEDULE
        elif "schedule" in axes and "schedule" in calls[1]["touched"]:
            stands = True  # A mutant that adds a race fails only in some runs.
        elif self._is_repeat(trial, calls[1]):
            stands = True
        else:
            again = suite.difference(test, self._observe(trial._replace(repeat=1)), control)
            stands = again is not None and _agree(suite, calls[1], again[1])
        return Catch(trial, test, *calls) if stands else None

    def keep(self, trial: Trial, test: str) -> bool:
        """Keep a catch if it is confirmed."""
        catch = self.confirmed(trial, test)
        if catch and self._uncaught(trial).mutants:
            self.catches[trial.mutants[0].id] = catch
            self.on_catch(catch)
        return catch is not None

    def _is_repeat(self, trial: Trial, call: CallResult) -> bool:
        """Note a call under one mutant. Return True if another trial has had one like it."""
        key = trial.mutants[0].id, trial.world, call["name"], call["hash"]
        return self._first_seen.setdefault(key, trial) != trial

    def _uncaught(self, trial: Trial) -> Trial:
        return trial._replace(mutants=tuple(m for m in trial.mutants if m.id not in self.catches))

    def noticing(self, trial: Trial) -> list[str]:
        """Return the tests that differ both from the guess and from a control."""
        suite, run = trial.suite, self._observe(trial)
        if not (changed := suite.differing(run, suite.guess(trial.world))):
            return []
        control = self._observe(trial.control())
        return [test for test in changed if suite.difference(test, run, control)]

    def doubt(self, trial: Trial, controls: int = 2) -> None:
        """Trust less each test that differs from one control to another."""
        suite, runs = trial.suite, []
        for number in range(1, 1 + controls) if suite.is_tests else ():
            if number > 2 and all(test in suite.doubts for test in trial.tests):
                return
            runs += [self._observe(trial.control(number))] if trial.tests else []
            for test in trial.tests:
                for calls in zip(
                    *(run.calls[test] for run in runs if test in run.calls), strict=False
                ):
                    suite.doubt(test, calls)

    def _left_unexplained(self, trial: Trial, run: WorldRun, changed: list[str]) -> list[str]:
        """Blame mutants for the changed tests in short runs. Return those that are left."""
        suite, guess = trial.suite, trial.suite.guess(trial.world)
        most, explained = max(_FEW_TESTS, len(trial.tests) // 3), set[str]()
        sample = changed if len(changed) <= most else [*spread(suite, changed, _FEW_TESTS)]
        for earlier in (_no_more, _first_to_reach, _same_files):
            if not sample or not (short := self._uncaught(trial)).mutants:
                break
            short = short._replace(tests=suite.in_order([*sample, *earlier(short, sample)]))
            if len(short.tests) > most:
                continue
            again, control = self._observe(short), self._observe(short.control())
            if earlier is _no_more:
                odd = [t for t in sample if suite.difference(t, control, guess)]
                odd += [t for t in again.calls if not suite.difference(t, again, control)]
                self.doubt(short._replace(tests=suite.in_order(odd)))
            # A test that changes in another way here may also notice what earlier ones leave.
            shown = self.noticing(short)
            explained.update(
                t
                for t in shown
                if not suite.difference(t, run, again) or suite.difference(t, control, guess)
            )
            explained.update(
                t for t in sample if _passes(t, control) and not suite.difference(t, run, control)
            )
            if shown:
                self._blame(short)
            if len(changed) > most and len(self._apart(short)) > 1:
                break
            sample = [t for t in sample if t not in explained and suite.difference(t, run, guess)]
        return [t for t in changed if t not in explained and suite.difference(t, run, guess)]

    def _apart(self, trial: Trial) -> list[Trial]:
        """Return a trial for each part of the group in which no two mutants are known to clash."""
        groups = map(set, in_groups(self._uncaught(trial).mutants, self.clashes))
        return [
            trial._replace(mutants=(*filter(own.__contains__, trial.mutants),)) for own in groups
        ]

    def _note_clash(self, trial: Trial) -> bool:
        """Find two mutants that the tests notice only together. Return True if there are such."""

        def shows(mutants: Sequence[LocatedMutant], repeat: int = 0) -> bool:
            return bool(self.noticing(trial._replace(mutants=tuple(mutants), repeat=repeat)))

        if len(trial.mutants) < 2 or not shows(trial.mutants):
            return False
        first, *others = found = smallest(trial.mutants, shows)
        if is_clash := bool(others) and shows(found, repeat=1):
            self.clashes += ((first, others[-1]),)
        return is_clash

    def _narrowed(self, trial: Trial, test: str) -> Trial:
        """Return the trial with fewer tests before this one, which still notices the mutants."""
        trial = trial.up_to(test)
        while len(earlier := trial.tests[:-1]) > _FEW_TESTS // 2 and test in trial.tests:
            halves = earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2]
            shorter = (trial._replace(tests=(*half, test)) for half in halves)
            if (
                found := next((one for one in shorter if test in self.noticing(one)), None)
            ) is None:
                break
            trial = found
        return trial

    def _blame(self, trial: Trial) -> None:
        """Find each mutant of the group that one of the tests notices, on as few as will do."""
        for part in self._apart(trial):
            if len(part.mutants) == 1:
                self.alone(part)
            elif shown := self.noticing(part):
                slow = self._slow_tests(part)
                quick = tuple(filterfalse(slow.__contains__, shown))
                if quick and not slow.isdisjoint(part.tests):
                    self._blame(part._replace(tests=quick))
                singles = self._by_reach(part, [*filter(slow.__contains__, shown)])
                found = [*map(self._follow_up, singles)]
                is_done = any(found) or self._apart(part) != [part]
                if is_done or any(map(self._follow_up, self._shorter(part, shown))):
                    self._blame(part)

    def _slow_tests(self, trial: Trial) -> set[str]:
        """Return the tests that cost more than a fork does, so that each is followed up alone."""
        return {
            call["name"]
            for call in self._observe(trial).sequence
            if weight(trial.suite, call["name"]) > 1 or call.get("limit")
        }

    def _by_reach(self, trial: Trial, shown: list[str]) -> list[Trial]:
        """Return trials of one test each, with the mutants that it or an import reaches."""
        suite, run, guess = trial.suite, self._observe(trial), trial.suite.guess(trial.world)
        at_load = {m.id for m in trial.mutants if suite.is_reached_at_load([m.location.probe])}
        tests: dict[_Group, str] = {}
        for test in _by_cost(suite, shown):
            # A test that ended its process could not report what it reached.
            calls = (*run.calls[test], *guess.calls.get(test, ()))
            hits = at_load.union(*(call["hits"] for call in calls))
            own = (one for one in trial.mutants if one.id in hits or one.location.probe in hits)
            tests.setdefault(tuple(own), test)
        return [trial._replace(tests=(test,), mutants=own) for own, test in tests.items() if own]

    def _shorter(self, trial: Trial, shown: list[str]) -> Iterator[Trial]:
        yield trial._replace(tests=spread(trial.suite, shown, _FEW_TESTS // 2))
        yield self._narrowed(trial, shown[0])
        yield trial

    def _follow_up(self, trial: Trial) -> bool:
        """Return True if one of the mutants is caught, or two clash, now or already."""
        if self._apart(trial) != [trial]:
            return True
        if len(trial.mutants) == 1:
            self.alone(trial)
        else:
            self._bisect(trial, trial.mutants)
        return self._uncaught(trial) != trial or self._note_clash(trial)

    def _bisect(self, trial: Trial, suspects: _Group) -> None:
        """Halve the suspects of a group until each that shows is alone. All share one control."""
        first, second = self._halves(trial, self.noticing(trial), suspects)
        for half in (first, second):
            if not self.noticing(trial):
                return
            if len(half.mutants) == 1:
                self._try_suspect(half, trial)
            elif half is second and not self.noticing(first):
                self._bisect(trial, half.mutants)  # The cause must be here, so that run is spared.
            elif self.noticing(half):
                self._bisect(half, half.mutants)

    def _try_suspect(self, trial: Trial, group: Trial) -> None:
        """Try one mutant. Its group may differ only as one control does from another."""
        suite, shown = trial.suite, self.noticing(group)
        self.alone(trial)
        if not suite.is_tests or not self._uncaught(trial).mutants:
            return
        for test in suite.differing(self._observe(trial), suite.guess(trial.world)):
            if test in shown:
                controls = (self._observe(one.control()).calls for one in (group, trial))
                suite.doubt(test, [calls[test][0] for calls in controls if test in calls])

    def _halves(self, trial: Trial, shown: Sequence[str], mutants: _Group) -> tuple[Trial, Trial]:
        """Divide mutants: by who needs a fresh import, by who ran in these tests, or evenly."""
        suite, calls = trial.suite, self._observe(trial).calls
        hits = {hit for test in shown for call in calls.get(test, ()) for hit in call["hits"]}
        choices = (
            {one for one in mutants if not suite.is_reached_at_load([one.location.probe])},
            {one for one in mutants if one.id in hits},
            set(mutants[: len(mutants) // 2]),
        )
        chosen = next(some for some in choices if 0 < len(some) < len(mutants))
        parts = filter(chosen.__contains__, mutants), filterfalse(chosen.__contains__, mutants)
        return trial._replace(mutants=(*parts[0],)), trial._replace(mutants=(*parts[1],))

    def _try_after(self, trial: Trial, test: str) -> None:
        """Go on without the test that ended the process, or with halves if it is trusted."""
        if len(trial.mutants) > 1 and trial.suite.trust_in(test).judges_mutants:
            for half in self._halves(trial, [test], trial.mutants):
                self.together(half)
        elif test in trial.tests:
            self.together(trial._replace(tests=tuple(one for one in trial.tests if one != test)))

    def _try_hidden(self, trial: Trial, run: WorldRun) -> None:
        """Try again the mutants that others kept from running in some tests."""
        suite, hidden, tests = trial.suite, [], set[str]()
        for one in self._uncaught(trial).mutants if len(trial.mutants) > 1 else ():
            if not one.location.line or suite.is_reached_at_load([one.location.probe], trial.world):
                continue
            usual = [t for t in suite.reaching([one.location.probe], trial.world) if t in run.calls]
            lost = [t for t in usual if not any(one.id in call["hits"] for call in run.calls[t])]
            if lost := [test for test in lost if suite.trust_in(test).judges_mutants]:
                hidden.append(one)
                tests.update(trial.tests if lost == usual else lost)
        again = trial._replace(mutants=tuple(hidden), tests=suite.in_order(tests))
        is_all = again.mutants == trial.mutants
        for group in self._halves(again, (), again.mutants) if is_all else [again]:
            self.together(group)


def _agree(suite: Suite, call: CallResult, again: CallResult) -> bool:
    """Return False if two passes of a test that varies by chance differ from each other too."""
    is_by_chance = suite.trust_in(call["name"]).level == "outcome" and call["outcome"] == "passed"
    return not is_by_chance or suite.compared_hash(call) == suite.compared_hash(again)


def _passes(test: str, run: WorldRun) -> bool:
    return test in run.calls and run.calls[test][0]["outcome"] == "passed"


def _fails(test: str, run: WorldRun) -> bool:
    return test in run.calls and not _passes(test, run)


def _by_cost(suite: Suite, tests: Sequence[str]) -> list[str]:
    return sorted(tests, key=lambda test: (cost(suite, test), weight(suite, test)))


def _cheapest(suite: Suite, tests: Sequence[str]) -> list[str]:
    """Return a few cheap tests, or else the least slow one."""
    ranked = _by_cost(suite, tests)
    return [test for test in ranked[:_WITNESSES_TO_TRY] if not cost(suite, test)] or ranked[:1]


def _no_more(trial: Trial, changed: Sequence[str]) -> Tests:
    return ()


def _first_to_reach(trial: Trial, changed: Sequence[str]) -> Tests:
    """Return the first tests that run each mutant, which may leave something for later ones."""
    among, suite = set(trial.up_to(changed[-1]).tests), trial.suite
    reaching = (suite.reaching(suite.probes_of(one), trial.world) for one in trial.mutants)
    return tuple(test for tests in reaching for test in tests[:2] if test in among)


def _same_files(trial: Trial, changed: Sequence[str]) -> Tests:
    files = set(map(file_of, changed))
    return tuple(test for test in trial.up_to(changed[-1]).tests if file_of(test) in files)
