"""A mutant's verdict, from the outcomes of its trials."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import (
    CLAMP,
    DROPPED_CLAMP,
    IN_GROW,
    IN_LABEL,
    OTHER_SEPARATOR,
    baseline,
    call,
    plan_for,
)
from mregtest.model.mutation.decision import TrialOutcome, decide
from mregtest.model.verdicts import TimedOut

REACHING = baseline([call("t.py::a", IN_LABEL), call("t.py::b", IN_LABEL)])


def decision(mutant, baseline, outcomes):
    return decide([plan_for(mutant, baseline)], {mutant.id: outcomes})


def verdict(mutant, baseline, outcomes):
    return decision(mutant, baseline, outcomes).verdicts[mutant.id]


def test_a_survivor_names_the_tests_that_ran_it():
    survivor = verdict(OTHER_SEPARATOR, REACHING, {0: TrialOutcome()})
    assert survivor.name == "survived"
    assert survivor.reason.startswith("t.py::a and 1 more ran this line")


def test_a_line_that_no_test_runs_is_unreached():
    assert verdict(OTHER_SEPARATOR, baseline([call("t.py::a")]), {}).name == "unreached"


def test_a_line_that_only_a_failing_test_runs_is_unreached_for_that_reason():
    suite = baseline([call("t.py::a", IN_LABEL, outcome="failed")])
    unreached = verdict(OTHER_SEPARATOR, suite, {})
    assert unreached.name == "unreached"
    assert "left out" in unreached.reason


def test_a_clamp_that_never_binds_is_inert():
    inert = verdict(DROPPED_CLAMP, baseline([call("t.py::a", IN_GROW, f"{CLAMP}#seen")]), {})
    assert inert.name == "inert"
    assert "`window + 1` above" in inert.reason


@pytest.mark.parametrize(
    ("cached", "work"), [([], "pruned"), ([True, True], "cached"), ([True, False], "run")]
)
def test_work_is_cached_only_if_every_trial_was(cached, work):
    outcomes = dict(enumerate(TrialOutcome(is_cached=is_cached) for is_cached in cached))
    assert decision(OTHER_SEPARATOR, REACHING, outcomes).work == {work: 1}


@settings(derandomize=True, database=None, max_examples=40, deadline=None)
@given(st.permutations(range(6)), st.sets(st.integers(0, 5), min_size=1))
def test_the_earliest_world_decides_in_whatever_order_trials_end(order, catching):
    outcomes = {
        rank: TrialOutcome(TimedOut(str(rank)) if rank in catching else None) for rank in order
    }
    assert verdict(OTHER_SEPARATOR, REACHING, outcomes) == TimedOut(str(min(catching)))
