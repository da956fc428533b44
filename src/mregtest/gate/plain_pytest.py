"""Finds the mutants that plain pytest catches.

Plain pytest runs in whichever world the machine gives it. So a test must fail under the mutant in
every world, and on the real machine too.
"""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.judge.located import LocatedMutant
from mregtest.judge.nearest import nearest_tests
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.model.world import BUILT_IN_AXES
from mregtest.mutation.judging import Judging

# The real home and temporary folders are the user's, where a mutant may not write.
_LIVE_AXES = tuple(sorted(set(BUILT_IN_AXES) - {"path"}))


def caught_by_plain_pytest(
    judging: Judging, suite: Suite, mutants: Sequence[LocatedMutant]
) -> set[str]:
    """Return the ids of those mutants that this selection of tests catches with no help."""
    live = replace(suite.plain.world, pinned=(), live=_LIVE_AXES)
    caught = set()

    def try_mutant(one: LocatedMutant) -> None:
        if trial := _trial_that_fails(judging, suite, one):
            is_steady = one.mutant.axes == () and suite.trust_in(trial.tests[-1]).level == "trace"
            worlds = [live] if is_steady else [live, *suite.worlds[1:]]
            if all(_first_failure(judging, trial._replace(world=world)) for world in worlds):
                caught.add(one.id)
        judging.config.progress.advance()

    judging.config.progress.stage("Asking plain pytest", len(mutants))
    judging.baseline.map(try_mutant, mutants)
    return caught


def _trial_that_fails(judging: Judging, suite: Suite, one: LocatedMutant) -> Trial | None:
    """Return the fewest tests of which the last fails under the mutant, and only under it."""
    probes, catch = suite.probes_of(one), judging.catches[one.id]
    known = catch.trial.tests if catch.trial.suite is suite else ()
    every = suite.tests if suite.is_reached_at_load(probes) else suite.reaching(probes)
    for tests in filter(None, (known, suite.in_order(nearest_tests(suite, one)), every)):
        trial = Trial(suite, suite.plain.world, tests, (one,))
        if test := _first_failure(judging, trial):
            for needed in (trial._replace(tests=(test,)), trial.up_to(test)):
                if _first_failure(judging, needed) and not _first_failure(
                    judging, needed.control()
                ):
                    return needed
    return None


def _first_failure(judging: Judging, trial: Trial) -> str | None:
    """Return the first trusted test that fails, other than by a limit or a refused write."""
    for test, (call, *_) in judging.baseline.observe(trial).calls.items():
        fails = call["outcome"] in ("failed", "died") and not call.get("limit")
        if fails and trial.suite.trust_in(test).judges_mutants:
            return test
    return None
