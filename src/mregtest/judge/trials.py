"""Tries one mutant on some tests, and says what counts as a catch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from mregtest.judge.located import Group, LocatedMutant
from mregtest.judge.nearest import by_cost, cost
from mregtest.judge.suite import Suite, Tests
from mregtest.replay.groups import WorldRun
from mregtest.worker.protocol.results import CallResult
from mregtest.worlds.world import FIRST_FURTHER_SCHEDULE, World

_CONTROLS_WHEN_UNSURE = 4
# A witness is replayed in every world, and repeated if it varies. With this many, one control does.
_ENOUGH_WORLDS = 5
_WITNESSES_TO_TRY = 3
FEW_TESTS = 32
MANY_TESTS = 256
# For tests that would cost a run of the whole suite if they turned out flaky later.
MANY_CONTROLS = 6


class Trial(NamedTuple):
    """Some tests, in order and in one process, in one world and with some mutants in place."""

    suite: Suite
    world: World
    tests: Tests
    mutants: Group
    is_control: bool = False  # The code is loaded as for these mutants, and is not changed.
    repeat: int = 0  # Tells equal trials apart. Above 0, a control has another heap and schedule.
    is_fresh: bool = False  # It needs an interpreter of its own, and no fork.
    # A test that takes far more steps than usual fails early, and the run goes on. That only shows
    # where to look, since the test may have come to an end.
    is_hasty: bool = False

    def control(self, number: int = 1) -> Self:
        return self._replace(is_control=True, repeat=number, is_hasty=False)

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
    def is_usual(self) -> bool:
        """Whether its control gave what the first pass did."""
        return self.was is None or self.was["hash"] == self.trial.suite.results[self.test]["hash"]

    @property
    def stands(self) -> bool:
        """False once later controls have shown that the witness differs so by chance."""
        return self.was is None or self.trial.suite.differs(self.was, self.now)


class Trials:
    """The catches so far, and the way to confirm one more. All code runs through `observe`."""

    def __init__(self, observe: Callable[[Trial], WorldRun]) -> None:
        self.catches: dict[str, Catch] = {}  # By the mutant's id.
        self.on_catch: Callable[[Catch], None] = lambda catch: None
        self.observe = observe
        # The first trial in which a mutant alone gave a test this hash in this world.
        self._first_seen: dict[tuple[str, World, str, str], Trial] = {}

    def alone(self, trial: Trial) -> None:
        """Try one mutant. A witness that needs few tests before it is preferred."""
        trial = trial._replace(is_hasty=False)
        suite, run = trial.suite, self.observe(trial)
        for test in _cheapest(suite, suite.differing(run, suite.guess(trial.world)))[:1]:
            self._is_repeat(trial, run.calls[test][0])
            if self.keep(trial._replace(tests=(test,)), test):
                return
        shown = self.noticing(trial)
        singles = (trial._replace(tests=(test,)) for test in _cheapest(suite, shown))
        if any(self.noticing(one) and self.keep(one, *one.tests) for one in singles):
            return
        for test in shown:
            if self.keep(self.narrowed(trial, test), test) or self.keep(trial, test):
                return

    def confirmed(self, trial: Trial, test: str) -> Catch | None:
        """Return a catch if the test agrees with itself in the controls, and differs twice."""
        suite, axes = trial.suite, trial.mutants[0].mutant.axes or ()
        run, control = self.observe(trial), self.observe(trial.control())
        if not suite.difference(test, run, control):
            return None
        is_usual = not suite.difference(test, control, suite.guess(trial.world))
        if suite.compares_trace(test):
            is_sure = len(suite.worlds) >= _ENOUGH_WORLDS
            self.doubt(trial, 1 + (not is_usual) if is_sure else _CONTROLS_WHEN_UNSURE)
            # Forks can agree on an address, and few worlds may not have shown that it varies.
            if suite.is_tests and not (is_sure or is_usual):
                fresh = self.observe(trial.control()._replace(is_fresh=True))
                suite.doubt(
                    test, [one.calls[test][0] for one in (control, fresh) if passes(test, one)]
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
            again = suite.difference(test, self.observe(trial._replace(repeat=1)), control)
            stands = again is not None and _agree(suite, calls[1], again[1])
        return Catch(trial, test, *calls) if stands else None

    def keep(self, trial: Trial, test: str) -> bool:
        """Keep a catch if it is confirmed."""
        catch = self.confirmed(trial, test)
        if catch and self.uncaught(trial).mutants:
            self.catches[trial.mutants[0].id] = catch
            self.on_catch(catch)
        return catch is not None

    def drop_unsteady(self, suite: Suite, world: World, mutants: Sequence[LocatedMutant]) -> Group:
        """Repeat the witnesses. Drop each catch that falls, and return its mutant."""
        caught = {one: catch for one in mutants if (catch := self.catches.get(one.id))}
        cheap = suite.in_order(one.test for one in caught.values() if not cost(suite, one.test))
        self.doubt(Trial(suite, world, cheap, (*caught,)[:1]), MANY_CONTROLS)
        fallen = tuple(one for one, catch in caught.items() if not catch.stands)
        for one in fallen:
            del self.catches[one.id]
        return fallen

    def _is_repeat(self, trial: Trial, call: CallResult) -> bool:
        """Note a call under one mutant. Return True if another trial has had one like it."""
        key = trial.mutants[0].id, trial.world, call["name"], call["hash"]
        return self._first_seen.setdefault(key, trial) != trial

    def uncaught(self, trial: Trial) -> Trial:
        return trial._replace(mutants=tuple(m for m in trial.mutants if m.id not in self.catches))

    def noticing(self, trial: Trial) -> list[str]:
        """Return the tests that differ both from the guess and from a control."""
        suite, run = trial.suite, self.observe(trial)
        if not (changed := suite.differing(run, suite.guess(trial.world))):
            return []
        control = self.observe(trial.control())
        return [test for test in changed if suite.difference(test, run, control)]

    def doubt(self, trial: Trial, controls: int = 2) -> None:
        """Trust less each test that differs from one control to another."""
        suite, runs = trial.suite, []
        # Control 0 has the heap and schedule of a mutant's run. All the others may differ from it.
        numbers = [1, 0, *range(2, controls)][:controls]
        for number in numbers if suite.is_tests else ():
            if number > 1 and all(test in suite.doubts for test in trial.tests):
                return
            runs += [self.observe(trial.control(number))] if trial.tests else []
            for test in trial.tests:
                for calls in zip(
                    *(run.calls[test] for run in runs if test in run.calls), strict=False
                ):
                    suite.doubt(test, calls)

    def narrowed(self, trial: Trial, test: str) -> Trial:
        """Return the trial with fewer tests before this one, which still notices the mutants."""
        trial = trial.up_to(test)
        while len(earlier := trial.tests[:-1]) > FEW_TESTS // 2 and test in trial.tests:
            halves = earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2]
            shorter = (trial._replace(tests=(*half, test)) for half in halves)
            if (
                found := next((one for one in shorter if test in self.noticing(one)), None)
            ) is None:
                break
            trial = found
        return trial


def _agree(suite: Suite, call: CallResult, again: CallResult) -> bool:
    """Return False if two passes of a test that varies by chance differ from each other too."""
    is_by_chance = suite.trust_in(call["name"]).level == "outcome" and call["outcome"] == "passed"
    return not is_by_chance or suite.compared_hash(call) == suite.compared_hash(again)


def passes(test: str, run: WorldRun) -> bool:
    return test in run.calls and run.calls[test][0]["outcome"] == "passed"


def _cheapest(suite: Suite, tests: Sequence[str]) -> list[str]:
    """Return a few cheap tests, or else the least slow one."""
    ranked = by_cost(suite, tests)
    return [test for test in ranked[:_WITNESSES_TO_TRY] if not cost(suite, test)] or ranked[:1]
