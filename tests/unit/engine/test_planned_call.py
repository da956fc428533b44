import pytest

from mregtest.worker.protocol.requests import PlannedCall


def test_the_allowance_comes_on_top_of_the_usual_work():
    call = PlannedCall("test_it", 500, 3, ends_run=False)
    assert call.plus_usual(10, 0.5) == PlannedCall("test_it", 700, 23, ends_run=False)


@pytest.mark.parametrize("slowdown", [2, 11, 19, 21, 100])
def test_a_call_that_only_does_more_work_runs_out_of_steps_before_its_time_is_up(slowdown):
    limits = PlannedCall("test_it", 0, 0).plus_usual(1000, 0.25)
    steps_taken = min(slowdown * 1000, limits.steps)
    assert steps_taken / 1000 * 0.25 < limits.seconds
