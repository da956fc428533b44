"""Tries mutants together, and finds the one behind each difference."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse

from mregtest._bisection import smallest
from mregtest.judge.located import Clash, Group, LocatedMutant, in_groups
from mregtest.judge.nearest import by_cost, spread, weight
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

    def first_run(self, trial: Trial) -> WorldRun:
        """Run a group. On a large suite it is hasty, so that one loop does not cost a pass."""
        is_hasty = len(trial.tests) > FEW_TESTS and trial.tests == trial.suite.tests
        return self._observe(trial._replace(is_hasty=is_hasty))

    def together(self, trial: Trial) -> None:
        """Try a group until all that is left of it has had a run in which nothing shows.

        A run with a catch clears no other mutant, since the caught one may have hidden it.
        """
        if (parts := self._apart(trial)) != [trial]:
            for part in parts:
                self.together(part)
            return
        if not trial.tests:
            return
        run = self.first_run(trial)
        if len(trial.tests) > FEW_TESTS:
            self._blame_in_short_runs(trial, run)
        if len(trial.tests) > MANY_TESTS:
            self._trials.drop_unsteady(trial.suite, trial.world, trial.mutants)
        if not self._is_outdated(trial) and (changed := _changed(trial, run)):
            self._blame_in_order(trial, changed)
        if self._is_outdated(trial):
            self.together(trial)
        elif run.interrupted:  # A test ended the process, and no one mutant is to blame.
            self._try_after(trial, run.sequence[-1]["name"])
        else:
            self._try_hidden(trial, run)

    def _blame_in_short_runs(self, trial: Trial, run: WorldRun) -> None:
        """Look for catches by the changed tests, first alone, and then after a few others."""
        suite, guess = trial.suite, trial.suite.guess(trial.world)
        most, changed = max(FEW_TESTS, len(trial.tests) // 3), _changed(trial, run)
        left = changed if len(changed) <= most else [*spread(suite, changed, FEW_TESTS)]
        for earlier in (_no_more, _first_to_reach, _same_files):
            if not left or not (short := self._trials.uncaught(trial)).mutants:
                break
            short = short._replace(tests=suite.in_order([*left, *earlier(short, left)]))
            if len(short.tests) > most:
                continue
            again, control = self._observe(short), self._observe(short.control())
            if earlier is _no_more:
                odd = [t for t in left if suite.difference(t, control, guess)]
                odd += [t for t in again.calls if not suite.difference(t, again, control)]
                self._trials.doubt(short._replace(tests=suite.in_order(odd)))
            if shown := self._noticing(short):
                self._blame(short)
            if len(changed) > most and self._is_outdated(trial):
                break
            left = [t for t in left if t not in shown and suite.difference(t, run, guess)]
        # What is still unexplained would cost several whole runs, and may be chance.
        if not self._is_outdated(trial) and (left := _changed(trial, run)):
            self._trials.doubt(trial._replace(tests=spread(suite, left, FEW_TESTS)), MANY_CONTROLS)

    def _blame_in_order(self, trial: Trial, changed: list[str]) -> None:
        """Look for catches by the changed tests, with all tests of the trial before them."""
        suite = trial.suite
        if shown := self._noticing(trial):
            self._trials.doubt(trial._replace(tests=tuple(filterfalse(suite.is_replayed, shown))))
            self._blame(trial)
        # These passed in an interpreter of their own, and fail in every fork.
        control = self._observe(trial.control())
        if failing := [t for t in changed if t in control.calls and not passes(t, control)]:
            self._blame(trial.up_to(failing[-1])._replace(is_fresh=trial.tests == suite.tests))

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

    def _blame(self, trial: Trial) -> None:
        """Find each mutant of the group that one of the tests notices, on as few as will do."""
        for part in self._apart(trial):
            if len(part.mutants) == 1:
                self._trials.alone(part)
            elif shown := self._noticing(part):
                slow = self._slow_tests(part)
                quick = tuple(filterfalse(slow.__contains__, shown))
                if quick and not slow.isdisjoint(part.tests):
                    self._blame(part._replace(tests=quick))
                singles = self._by_reach(part, [*filter(slow.__contains__, shown)])
                found = [*map(self._follow_up, singles)]
                is_done = any(found) or self._is_outdated(part)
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
        tests: dict[Group, str] = {}
        for test in by_cost(suite, shown):
            # A test that ended its process could not report what it reached.
            calls = (*run.calls[test], *guess.calls.get(test, ()))
            hits = at_load.union(*(call["hits"] for call in calls))
            own = (one for one in trial.mutants if one.id in hits or one.location.probe in hits)
            tests.setdefault(tuple(own), test)
        return [trial._replace(tests=(test,), mutants=own) for own, test in tests.items() if own]

    def _shorter(self, trial: Trial, shown: list[str]) -> Iterator[Trial]:
        yield trial._replace(tests=spread(trial.suite, shown, FEW_TESTS // 2))
        yield self._trials.narrowed(trial, shown[0])
        yield trial

    def _follow_up(self, trial: Trial) -> bool:
        """Return True if one of the mutants is caught, or two clash, now or already."""
        if self._is_outdated(trial):
            return True
        if len(trial.mutants) == 1:
            self._trials.alone(trial)
        else:
            self._bisect(trial, trial.mutants)
        return self._trials.uncaught(trial) != trial or self._note_clash(trial)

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
