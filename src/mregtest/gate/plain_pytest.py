"""Finds the mutants that plain pytest catches.

Plain pytest runs in whichever world the machine gives it. So only a mutant that opens no axis can
be left to it, and a stable test must fail under that mutant on the real machine too.
"""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.judge.judging import Judging
from mregtest.judge.located import LocatedMutant
from mregtest.judge.nearest import nearest_tests, spread
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.worlds.world import BUILT_IN_AXES, World

_MOST_TESTS = 200


def on_real_machine(world: World) -> World:
    """Return the world that is as near to a run of plain pytest as a worker may come."""
    # The real home and temporary folders are the user's, where a run may not write.
    return replace(world, pinned=(), live=tuple(sorted(set(BUILT_IN_AXES) - {"path"})))


def caught_by_plain_pytest(judging: Judging, mutants: Sequence[LocatedMutant]) -> set[str]:
    """Return the ids of those caught mutants that the tests catch with no help."""
    caught, suites = set(), [suite for suite in judging.baseline.suites if suite.is_tests]

    def try_mutant(one: LocatedMutant) -> None:
        for trial in filter(None, (_trial_that_fails(judging, suite, one) for suite in suites)):
            worlds = on_real_machine(trial.world), *trial.suite.worlds[1:2]
            if all(_first_failure(judging, trial._replace(world=world)) for world in worlds):
                caught.add(one.id)
                break
        judging.config.progress.advance()

    judging.config.progress.stage("Asking plain pytest", len(mutants))
    judging.baseline.map(try_mutant, mutants)
    return caught


def _trial_that_fails(judging: Judging, suite: Suite, one: LocatedMutant) -> Trial | None:
    """Return the fewest tests of which the last fails under the mutant, and only under it."""
    catch, reaching = judging.catches[one.id], suite.reaching(suite.probes_of(one))
    known = catch.trial.tests if catch.trial.suite is suite else ()
    many = spread(suite, reaching, _MOST_TESTS) if reaching else ()
    for tests in filter(None, (known, suite.in_order(nearest_tests(suite, one)), many)):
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
        if fails and trial.suite.trust_in(test).level == "trace":
            return test
    return None
