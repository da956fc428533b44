"""Which tests a mutant faces, in which worlds and in what order."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import (
    CLAMP,
    DROPPED_CLAMP,
    IN_GROW,
    IN_LABEL,
    OTHER_LIMIT,
    OTHER_SEPARATOR,
    SET_ORDER,
    baseline,
    call,
    plan_for,
)
from mregtest.model.results import IN_GLOBALS


def planned(mutant, baseline, world=0, touched=()):
    """Return the names of the tests that are tried first, or None if there is no trial."""
    trial = plan_for(mutant, baseline).trial_in(baseline.worlds[world], set(touched))
    return trial and [trial.baseline.results[position]["name"] for position in trial.likely]


def test_a_mutant_faces_only_the_tests_that_reach_it():
    suite = baseline([call("t.py::a", IN_GROW), call("t.py::b", IN_LABEL)])
    assert planned(OTHER_SEPARATOR, suite) == ["t.py::b"]


def test_an_unreached_mutant_has_no_trial():
    assert planned(OTHER_SEPARATOR, baseline([call("t.py::a", IN_GROW)])) is None


def test_a_test_that_names_the_function_goes_first():
    suite = baseline([call("t.py::test_other", IN_LABEL), call("t.py::test_label", IN_LABEL)])
    assert planned(OTHER_SEPARATOR, suite) == ["t.py::test_label", "t.py::test_other"]


def test_a_test_that_fails_out_of_order_is_not_moved_forward():
    calls = [call("t.py::test_other", IN_LABEL), call("t.py::test_label", IN_LABEL)]
    suite = baseline(calls, fragile=["t.py::test_label"])
    assert planned(OTHER_SEPARATOR, suite) == ["t.py::test_other", "t.py::test_label"]


def test_a_dropped_clamp_faces_only_the_tests_in_which_it_binds():
    idle = call("t.py::idle", IN_GROW, f"{CLAMP}#seen")
    binding = call("t.py::binding", IN_GROW, f"{CLAMP}#seen", f"{CLAMP}#0")
    assert planned(DROPPED_CLAMP, baseline([idle, binding])) == ["t.py::binding"]
    assert planned(DROPPED_CLAMP, baseline([idle])) is None


def test_another_world_is_tried_only_for_a_mutant_that_opens_an_axis():
    calls = [call("t.py::a", IN_LABEL)]
    suite = baseline(calls, calls)
    assert planned(SET_ORDER, suite, world=1) == ["t.py::a"]
    assert planned(OTHER_SEPARATOR, suite, world=1) is None


def test_another_world_is_tried_for_a_test_that_behaves_differently_there():
    steady = call("t.py::steady", IN_LABEL)
    suite = baseline([steady, call("t.py::varies")], [steady, call("t.py::varies", IN_LABEL)])
    assert planned(OTHER_SEPARATOR, suite) == ["t.py::steady"]
    assert planned(OTHER_SEPARATOR, suite, world=1) == ["t.py::varies"]


def test_most_of_a_suite_is_not_run_twice():
    reaching = [call(f"t.py::a{number}", IN_LABEL) for number in range(100)]
    others = [call(f"t.py::b{number}", IN_GROW) for number in range(100)]

    def first_run(mutant, calls):
        suite = baseline(calls)
        trial = plan_for(mutant, suite).trial_in(suite.worlds[0], set())
        return len(trial.first_positions), trial.whole

    may_leak_state = replace(OTHER_SEPARATOR, axes=("state",))
    assert first_run(may_leak_state, reaching) == (60, True)
    assert first_run(may_leak_state, reaching + others) == (100, True)
    assert first_run(OTHER_SEPARATOR, reaching) == (100, False)


def test_a_line_that_runs_at_import_needs_a_fresh_import_and_every_test():
    suite = baseline([call("a.py::a", IN_GROW), call("b.py::b"), call("c.py::c")])
    trial = plan_for(OTHER_LIMIT, suite).trial_in(suite.worlds[0], set())
    assert (trial.at_import, trial.whole) == (True, True)


def test_a_line_whose_effect_outlasts_its_test_brings_in_the_rest_of_the_file():
    calls = [call("a.py::fills", IN_LABEL), call("a.py::reads"), call("b.py::other")]
    suite = baseline(calls, lingering={"a.py": [IN_LABEL]})
    assert planned(OTHER_SEPARATOR, suite) == ["a.py::fills", "a.py::reads"]


def test_globals_are_compared_in_place_of_a_whole_run_if_few_tests_change_them():
    others = [call(f"t.py::other{number}") for number in range(2)]
    for count, expected in ((1, (False, True)), (3, (True, False))):
        calls = [call(f"t.py::fills{number}", IN_LABEL) for number in range(count)]
        suite = baseline([*calls, *others], lingering={IN_GLOBALS: [IN_LABEL]})
        trial = plan_for(OTHER_SEPARATOR, suite).trial_in(suite.worlds[0], set())
        assert (trial.whole, trial.compares_globals) == expected


def test_a_test_is_repeated_only_for_state_or_if_its_later_call_differs():
    once = call("t.py::a", IN_LABEL)
    assert planned(SET_ORDER, baseline([once], [once, once]), world=1) == ["t.py::a"]
    for first in (call("t.py::a"), {**once, "hash": "other"}):
        assert planned(SET_ORDER, baseline([once], [first, once]), world=1) == ["t.py::a"] * 2
    leak = replace(SET_ORDER, axes=("hash-order", "state"))
    assert planned(leak, baseline([once], [once, once]), world=1) == ["t.py::a"] * 2


def test_other_inputs_matter_to_every_mutant_but_a_dropped_lock():
    calls = [call("t.py::a", IN_LABEL, touched=["entropy"])]
    suite = baseline(calls, calls)
    assert planned(OTHER_SEPARATOR, suite, world=1) == ["t.py::a"]
    assert planned(replace(OTHER_SEPARATOR, axes=("schedule",)), suite, world=1) is None


def test_an_exhaustive_plan_skips_nothing():
    suite = baseline([call("t.py::a")], [call("t.py::a")])
    plan = plan_for(OTHER_SEPARATOR, suite, exhaustive=True)
    assert [plan.trial_in(world, set()).whole for world in suite.worlds] == [True, True]


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.sampled_from([1, 10**6])), min_size=1))
def test_each_passing_test_that_reaches_the_mutant_is_planned_exactly_once(tests):
    calls = [
        call(f"t.py::t{number}", *[IN_LABEL] * reaches, outcome=outcome, steps=steps)
        for number, (reaches, passes, steps) in enumerate(tests)
        for outcome in ["passed" if passes else "failed"]
    ]
    wanted = [one["name"] for one in calls if one["hits"] and one["outcome"] == "passed"]
    assert sorted(planned(OTHER_SEPARATOR, baseline(calls)) or []) == sorted(wanted)
