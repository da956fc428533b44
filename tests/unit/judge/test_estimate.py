"""The estimate of how long a run will take."""

import pytest

from mregtest.judge.estimate import Estimate
from self_audit.judge_tables import WORLDS, Table, mutant_at, suite_of


def suite_of_size(size):
    """Each test takes 0.2 seconds."""
    tests = [f"test_a.py::test_{n}" for n in range(size)]
    return suite_of(Table(tests, {}, {}, slow=set(tests)).run(WORLDS[0], tests))


@pytest.mark.parametrize(("size", "calls"), [(1, 2), (4, 8), (100, 10)])
def test_a_mutant_alone_costs_its_forks_and_a_few_tests(size, calls):
    estimate = Estimate(jobs=1, worlds=10, mutants=1, is_thorough=False)
    seconds, _ = estimate.alone(suite_of_size(size), [mutant_at(0, 0)], has_forks=True)
    assert seconds == pytest.approx(0.08 + 0.2 * calls)


@pytest.mark.parametrize(("mutants", "share"), [(10, 0.05), (1000, 0.25)])
def test_each_other_world_replays_a_share_of_the_suite_that_grows_up_to_a_quarter(mutants, share):
    estimate = Estimate(jobs=1, worlds=10, mutants=mutants, is_thorough=False)
    assert estimate.replay(suite_of_size(100))[0] == pytest.approx(9 * share * 20)


def test_a_suite_with_no_test_has_an_estimate():
    estimate = Estimate(jobs=1, worlds=1, mutants=1, is_thorough=False)
    assert estimate.first_pass(0, tests=0) == pytest.approx(0.08)
    assert estimate.alone(suite_of_size(0), [], has_forks=True) == (0, 0)


def test_many_mutants_are_taken_to_fit_in_three_groups():
    estimate = Estimate(jobs=1, worlds=1, mutants=1000, is_thorough=False)
    assert estimate.alone(suite_of_size(100), [], has_forks=True)[1] == pytest.approx(3 * 20)
