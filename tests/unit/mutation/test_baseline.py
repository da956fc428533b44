"""How far each test is trusted, and so what a mutant is held to."""

import pytest

from baselines import baseline, call, world_run
from mregtest.model.mutation.trust import trust_after_repeats
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY

TEST = "t.py::a"
PASSED, OTHER_TRACE = call(TEST), call(TEST, digest="other")
FAILED, SKIPPED = call(TEST, digest="no", outcome="failed"), call(TEST, outcome="skipped")


@pytest.mark.parametrize(
    ("calls", "level", "expected"),
    [
        ([PASSED, PASSED], "trace", ["same", "same"]),
        ([PASSED, OTHER_TRACE], "world", ["same", "other"]),
        ([PASSED, FAILED], "world", ["same", ANYTHING]),
        ([FAILED, FAILED], "left-out", [ANYTHING, ANYTHING]),
        ([SKIPPED, SKIPPED], None, [ANYTHING, ANYTHING]),
    ],
)
def test_a_test_judges_mutants_only_where_it_passes(calls, level, expected):
    suite = baseline(*([one] for one in calls))
    assert suite.trust[TEST].level == level
    assert [world.steps[0].expected for world in suite.worlds] == expected


def test_the_assertions_oracle_asks_only_for_the_outcome():
    assert baseline([PASSED], oracle="assertions").worlds[0].steps[0].expected == OUTCOME_ONLY


@pytest.mark.parametrize(
    ("second_world", "repeat", "level"),
    [
        (OTHER_TRACE, PASSED, "world"),
        (OTHER_TRACE, OTHER_TRACE, "outcome"),
        (FAILED, FAILED, "left-out"),
    ],
)
def test_a_test_that_differs_within_one_world_is_trusted_less(second_world, repeat, level):
    runs = [world_run(0, [PASSED]), world_run(1, [second_world])]
    repeats = [[world_run(0, [PASSED]), world_run(0, [repeat])]]
    assert trust_after_repeats(TEST, runs, repeats).level == level


def test_a_longer_test_gets_higher_limits():
    short, long = baseline([PASSED, call("t.py::b", steps=10**6)]).worlds[0].steps
    assert long.steps - short.steps == 20 * (10**6 - 10)


def test_the_plain_world_has_a_round_to_itself():
    rounds = baseline([PASSED], [PASSED], [PASSED]).rounds()
    assert [[world.world.index for world in worlds] for worlds in rounds] == [[0], [1, 2]]
