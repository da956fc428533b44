"""What a run of a mutant shows, and what it takes for that to count."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import OTHER_SEPARATOR, baseline, call, mutant
from mregtest.model.mutation.confirmation import (
    CleanControls,
    can_count,
    control_shakes,
    needs_second_run,
    with_less_trust,
)
from mregtest.model.mutation.findings import Finding, finding_in
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step
from mregtest.model.results import RunResult

STEPS = [Step("t.py::a", "same"), Step("t.py::b", "same")]
FINDING = Finding(0, STEPS[0])
FINISHED = {"hits": []}


def plain_world(worlds=1, **options):
    return baseline(*[[call("t.py::a", **options), call("t.py::b")]] * worlds).worlds[0]


def test_a_run_that_ends_as_expected_shows_nothing():
    assert finding_in(RunResult(finished=FINISHED), STEPS, plain_world()) is None


def test_a_run_that_dies_is_a_finding_in_the_step_that_was_running():
    finding = finding_in(RunResult(position=1, exit_code=-11), STEPS, plain_world())
    assert finding.step == STEPS[1]
    assert b"signal 11" in finding.actual


def test_a_refused_write_outranks_a_later_difference():
    difference = {"position": 1, "name": "t.py::b", "event": 3, "actual": None}
    run = RunResult(difference=difference, refused={0: "notes.txt"})
    finding = finding_in(run, STEPS, plain_world())
    assert finding.step == STEPS[0]
    assert b"notes.txt" in finding.actual


def test_an_untrusted_test_flags_nothing_even_by_hanging():
    assert not can_count(Finding(0, Step("t.py::a", ANYTHING), limit="time"))
    assert can_count(Finding(0, STEPS[0], limit="time"))


@pytest.mark.parametrize(("worlds", "controls"), [(1, 4), (10, 1)])
def test_a_trace_that_few_worlds_have_shown_gets_more_controls(worlds, controls):
    assert len(control_shakes(FINDING, plain_world(worlds))) == controls


@pytest.mark.parametrize(
    ("world", "wanted"),
    [(plain_world(), False), (plain_world(2), True), (plain_world(touched=["schedule"]), True)],
)
def test_a_finding_must_repeat_wherever_chance_could_play_a_part(world, wanted):
    assert needs_second_run(FINDING, OTHER_SEPARATOR, world, set(), died=False) is wanted


def test_a_mutant_that_adds_a_race_need_not_fail_twice():
    racing = mutant("names", "race(names)", function="label", axes=("schedule",))
    assert not needs_second_run(FINDING, racing, plain_world(2), {"schedule"}, died=False)


def test_a_flaky_test_loses_its_trace_then_its_outcome_and_is_then_left_out():
    steps, seen = STEPS, []
    for _ in range(3):
        steps = with_less_trust(steps, Finding(0, steps[0]))
        seen.append([step.expected for step in steps])
    assert seen == [[OUTCOME_ONLY, "same"], [ANYTHING, "same"], ["same"]]


SEQUENCES = st.lists(st.sampled_from(STEPS), min_size=1, max_size=4)


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(st.lists(SEQUENCES, max_size=4), SEQUENCES)
def test_a_control_covers_just_the_starts_of_its_own_steps(controls, asked):
    clean = CleanControls()
    for steps in controls:
        clean.add("warm", steps)
    assert clean.cover("warm", asked) == any(steps[: len(asked)] == asked for steps in controls)
    assert not clean.cover("cold", asked)
