"""The order of the misses, and the next step for each."""

from mregtest.reports.misses import miss_groups, next_step
from mregtest.reports.terminal import render_report
from reports.builders import mutant, report


def miss(name, verdict, function, **fields):
    return mutant(verdict, id=name, function=function, **fields)


def test_misses_are_grouped_by_function_with_survivors_first_and_noise_last():
    mutants = [
        miss("logged", "survived", "b", noise="a log line"),
        miss("never run", "unreached", "a"),
        miss("second", "inert", "b"),
        miss("caught", "flagged", "b"),
        miss("first", "survived", "b"),
        miss("needs input", "inert", "c"),
    ]
    groups = [[one["id"] for one in group] for group in miss_groups(report(mutants))]
    assert groups == [["first", "second"], ["needs input"], ["never run"], ["logged"]]


def test_the_next_step_names_the_nearest_test_unless_the_reason_does():
    assert next_step(mutant("inert", nearest="t.py::a")) == "Start from t.py::a."
    assert next_step(mutant("survived", nearest="t.py::a", reason="t.py::a ran it")) is None
    assert "only a log line" in next_step(mutant("inert", nearest="t.py::a", noise="a log line"))


def test_the_terminal_shows_a_few_diffs_and_names_every_miss():
    mutants = [miss(f"id-{number}", "survived", f"f{number}") for number in range(9)]
    text = render_report(report(mutants), colour=False)
    assert text.count("+++ b/") == 5
    assert all(one["id"] in text for one in mutants)
