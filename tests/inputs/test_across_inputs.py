import shlex

import pytest

HEADER = """
    import time
    from hypothesis import strategies as st
    import mregtest
"""


@pytest.mark.thorough
def test_a_leak_behind_some_inputs_is_shrunk_blamed_and_shown_again(project):
    scenario = """
    @mregtest.scenario(inputs=st.integers(0, 1000))
    def stamp(run):
        return time.time() if run.input > 100 else 0
    """
    project.write({"s.py": HEADER + scenario})
    first = project.run("record", "s.py", "--runs", 2, expect=1).scenario
    assert (first["verdict"], first["causes"]) == ("unstable", ["clock"])
    assert "input 101." in first["reason"]
    assert not (project.root / "replays").exists()
    again = project.run(*shlex.split(first["reproduce"])[1:], expect=1).scenario
    assert (again["reason"], again["divergence"]) == (first["reason"], first["divergence"])


def test_every_world_and_every_call_gets_an_equal_input_of_its_own(project):
    scenario = """
    @mregtest.scenario(inputs=st.sampled_from(list(set("abcdefgh"))).map(list))
    def appends(run):
        run.input.append("!")
        return run.input
    """
    project.write({"s.py": HEADER + scenario})
    assert (
        "8 drawn inputs" in project.run("replay", "s.py", "--runs", 2, expect=0).scenario["reason"]
    )


@pytest.mark.thorough
def test_a_marked_test_fails_with_its_smallest_failing_input(project):
    test = """
    import pytest
    from hypothesis import strategies as st

    @pytest.mark.mregtest(inputs=st.integers(0, 30))
    def test_small(mregtest_run):
        assert mregtest_run.input < 13
    """
    project.write({"test_small.py": test})
    found = project.run("replay", "--runs", 1, expect=1).scenario
    assert found["verdict"] == "error"
    assert "With the input 13 it fails" in found["reason"]
