"""Tries mutants together, and finds the one behind each difference."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse

from mregtest._bisection import smallest
from mregtest.judge.located import Clash, Group, LocatedMutant, in_groups
from mregtest.judge.nearest import by_cost, cost, spread, weight
from mregtest.judge.suite import Tests
from mregtest.judge.trials import FEW_TESTS, MANY_CONTROLS, MANY_TESTS, Trial, Trials, passes
from mregtest.replay.groups import WorldRun
from mregtest.worker.protocol.source import file_of


class GroupTrials:
    """Finds the catches in groups of mutants, and the pairs that must not share a group."""

    def __init__(self, trials: Trials) -> None:
        self.clashes: tuple[Clash, ...] = ()
        self._trials = trials
        self._observe = trials.observe
        self._noticing = trials.noticing

    def together(self, trial: Trial) -> None:
        """Try a group until each of its mutants is caught or cleared."""
        for part in self._apart(trial) if trial.tests else ():
            if not self.clears(part):
                self.together(part)

    def clears(self, trial: Trial) -> bool:
        """Run a group and follow up what shows. Return False if the rest of it must run again.

        A run with a catch or a clash clears no mutant, since that may have hidden it.
        """
        run, trial = self._observe(trial), trial._replace(is_hasty=False)
        if len(trial.tests) > FEW_TESTS:
            self._blame_in_short_runs(trial, run)
            self._rule_out_chance(trial, run)
        if self._is_outdated(trial):
            return False
        run = self._observe(trial)  # This is the same run, unless haste stopped a test in it.
        if changed := _changed(trial, run):
            self._blame_in_order(trial, changed)
        if self._is_outdated(trial):
            return False
        if run.interrupted:  # A test ended the process, and no one mutant is to blame.
            self._try_after(trial, run.sequence[-1]["name"])
        else:
            self._try_hidden(trial, run)
        return True

    def _blame_in_short_runs(self, trial: Trial, run: WorldRun) -> None:
        """Look for catches by the changed tests, first alone, and then after a few others."""
        suite, changed = trial.suite, _changed(trial, run)
        most = max(FEW_TESTS, len(trial.tests) // 3)
        chosen = changed if len(changed) <= most else spread(suite, changed, FEW_TESTS)
        slow = [test for test in by_cost(suite, chosen) if _is_slow(trial, run, test)]
        quick = trial._replace(tests=tuple(filterfalse(slow.__contains__, chosen)))
        self._doubt_odd_tests(quick)
        left = set(quick.tests).difference(self._blame_all(quick))
        for test in slow:
            own = trial._replace(tests=(test,), mutants=_reached(trial, run, test), is_hasty=True)
            self._blame_all(own)
            if not own.mutants or not self._is_outdated(own):
                left.add(test)
        for earlier in (_first_to_reach, _same_files):
            tests = [test for test in _changed(trial, run) if test in left]
            if not tests or (len(changed) > most and self._is_outdated(trial)):
                return
            before = earlier(self._trials.uncaught(trial), tests)
            tests += [test for test in before if not cost(suite, test)]
            if len(longer := suite.in_order(tests)) <= most:
                left -= self._blame_all(trial._replace(tests=longer))

    def _doubt_odd_tests(self, trial: Trial) -> None:
        """Repeat the changed tests that change with no mutant too, or do not change again."""
        if trial.tests:
            suite, control = trial.suite, self._observe(trial.control())
            odd = set(trial.tests).difference(suite.differing(self._observe(trial), control))
            odd.update(_changed(trial, control))
            self._trials.doubt(trial._replace(tests=suite.in_order(odd)))

    def _rule_out_chance(self, trial: Trial, run: WorldRun) -> None:
        """Repeat the tests for whose sake the whole trial is about to run again."""
        suite = trial.suite
        if len(trial.tests) > MANY_TESTS:
            self._trials.drop_unsteady(suite, trial.world, trial.mutants)
        if not self._is_outdated(trial) and (changed := _changed(trial, run)):
            few = trial._replace(tests=spread(suite, changed, FEW_TESTS))
            self._trials.doubt(few, MANY_CONTROLS)

    def _blame_in_order(self, trial: Trial, changed: list[str]) -> None:
        """Look for catches by the changed tests, with all tests of the trial before them."""
        suite = trial.suite
        if shown := self._noticing(trial):
            self._trials.doubt(trial._replace(tests=tuple(filterfalse(suite.is_replayed, shown))))
            self._blame(trial)
        # These passed in an interpreter of their own, and fail in every fork.
        control = self._observe(trial.control())
        if failing := [t for t in changed if t in control.calls and not passes(t, control)]:
            self._blame_all(trial.up_to(failing[-1])._replace(is_fresh=trial.tests == suite.tests))

    def _is_outdated(self, trial: Trial) -> bool:
        """Return True if one of the group is caught by now, or two are known to clash."""
        return self._apart(trial) != [trial]

    def _apart(self, trial: Trial) -> list[Trial]:
        """Return a trial for each part of the group in which no two mutants are known to clash."""
        groups = map(set, in_groups(self._trials.uncaught(trial).mutants, self.clashes))
        return [
            trial._replace(mutants=(*filter(own.__contains__, trial.mutants),)) for own in groups
        ]

    def _note_clash(self, trial: Trial) -> bool:
        """Find two mutants that the tests notice only together. Return True if there are such."""

        def shows(mutants: Sequence[LocatedMutant], repeat: int = 0) -> bool:
            return bool(self._noticing(trial._replace(mutants=tuple(mutants), repeat=repeat)))

        if len(trial.mutants) < 2 or not shows(trial.mutants):
            return False
        first, *others = found = smallest(trial.mutants, shows)
        if is_clash := bool(others) and shows(found, repeat=1):
            self.clashes += ((first, others[-1]),)
        return is_clash

    def _blame_all(self, trial: Trial) -> set[str]:
        """Find each mutant of the group that the tests notice. Return the tests that did."""
        shown = set[str]()
        for part in self._apart(trial) if trial.tests else ():
            shown.update(self._blame(part))
            if self._is_outdated(part):
                shown |= self._blame_all(part)
        return shown

    def _blame(self, trial: Trial) -> list[str]:
        """Find a catch or a clash, on as few tests as will do. Return the tests that notice."""
        shown = self._noticing(trial)
        for shorter in self._shorter(trial, shown) if shown else ():
            if self._follow_up(shorter):
                break
        return shown

    def _shorter(self, trial: Trial, shown: list[str]) -> Iterator[Trial]:
        if len(trial.mutants) > 1:
            yield trial._replace(tests=spread(trial.suite, shown, FEW_TESTS // 2))
            yield self._trials.narrowed(trial, shown[0])
        yield trial

    def _follow_up(self, trial: Trial) -> bool:
        """Return True if one of the mutants is caught, or two clash."""
        if len(trial.mutants) == 1:
            self._trials.alone(trial)
        else:
            self._bisect(trial, trial.mutants)
        return self._is_outdated(trial) or self._note_clash(trial)

    def _bisect(self, trial: Trial, suspects: Group) -> None:
        """Halve the suspects of a group until each that shows is alone. All share one control."""
        first, second = self._halves(trial, self._noticing(trial), suspects)
        for half in (first, second):
            if not self._noticing(trial):
                return
            if len(half.mutants) == 1:
                self._try_suspect(half, trial)
            elif half is second and not self._noticing(first):
                self._bisect(trial, half.mutants)  # The cause must be here, so that run is spared.
            elif self._noticing(half):
                self._bisect(half, half.mutants)

    def _try_suspect(self, trial: Trial, group: Trial) -> None:
        """Try one mutant. Its group may differ only as one control does from another."""
        suite, shown = trial.suite, self._noticing(group)
        self._trials.alone(trial)
        if not suite.is_tests or not self._trials.uncaught(trial).mutants:
            return
        for test in _changed(trial, self._observe(trial)):
            if test in shown:
                controls = (self._observe(one.control()).calls for one in (group, trial))
                suite.doubt(test, [calls[test][0] for calls in controls if test in calls])

    def _halves(self, trial: Trial, shown: Sequence[str], mutants: Group) -> tuple[Trial, Trial]:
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
        for one in self._trials.uncaught(trial).mutants if len(trial.mutants) > 1 else ():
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


def _changed(trial: Trial, run: WorldRun) -> list[str]:
    return trial.suite.differing(run, trial.suite.guess(trial.world))


def _is_slow(trial: Trial, run: WorldRun, test: str) -> bool:
    """Return True for a test that costs more than a fork does, so that it is followed up alone."""
    return weight(trial.suite, test) > 1 or bool(run.calls[test][0].get("limit"))


def _reached(trial: Trial, run: WorldRun, test: str) -> Group:
    """Return the mutants of the trial that the test or an import reaches."""
    # A test that ended its process could not report what it reached.
    calls = (*run.calls[test], *trial.suite.guess(trial.world).calls.get(test, ()))
    hits = {hit for call in calls for hit in call["hits"]}
    return tuple(
        one
        for one in trial.mutants
        if hits & {one.id, one.location.probe}
        or trial.suite.is_reached_at_load([one.location.probe])
    )


def _first_to_reach(trial: Trial, changed: Sequence[str]) -> Tests:
    """Return the first tests that run each mutant, which may leave something for later ones."""
    among, suite = set(trial.up_to(changed[-1]).tests), trial.suite
    reaching = (suite.reaching(suite.probes_of(one), trial.world) for one in trial.mutants)
    return tuple(test for tests in reaching for test in tests[:2] if test in among)


def _same_files(trial: Trial, changed: Sequence[str]) -> Tests:
    files = set(map(file_of, changed))
    return tuple(test for test in trial.up_to(changed[-1]).tests if file_of(test) in files)
