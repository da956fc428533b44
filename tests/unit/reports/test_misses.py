"""The order of the misses, and the next step for each."""

import pytest

from mregtest.reports import html, junit, markdown, sarif
from mregtest.reports.misses import miss_groups, next_step
from mregtest.reports.terminal import render_mutant, render_report
from reports.builders import mutant, report


def terminal(whole):
    return render_report(whole, colour=False)


def show(whole):
    return render_mutant(whole["mutants"][0], colour=False)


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


@pytest.mark.parametrize("render", [terminal, markdown.render])
def test_the_locks_of_a_class_that_no_test_shares_get_one_line(render):
    alone = {"operator": "drop-lock", "reason": "share it.", "needs_threads": True}
    whole = report(
        [
            miss("id-get", "survived", "Cache.get", **alone),
            miss("id-put", "survived", "Cache.put.inner", **alone),
            miss("id-len", "survived", "Cache.size", **alone, noise="a lock"),
            miss("id-pop", "unreached", "Cache.pop", operator="narrow-lock"),
            miss("id-clamp", "survived", "Cache.get"),
            miss(
                "id-raced", "survived", "Pool.take", operator="drop-lock", reason="t.py::a ran it"
            ),
        ]
    )
    text = render(whole)
    assert "4 lock mutants of `Cache` in pkg/link.py" in text
    named = [one["id"] for one in whole["mutants"] if one["id"] in text]
    assert named == ["id-get", "id-clamp", "id-raced"]
    assert all(one["id"] in sarif.render(whole) for one in whole["mutants"])


@pytest.mark.parametrize(
    "render", [terminal, show, markdown.render, html.render, sarif.render, junit.render]
)
def test_a_miss_names_suggest_only_if_a_test_reaches_it(render):
    def text(verdict, nearest):
        return render(report([miss("abc", verdict, "f", nearest=nearest)]))

    assert "mregtest suggest abc" in text("survived", "t.py::a")
    assert "mregtest suggest abc" in text("inert", "t.py::a")
    assert "mregtest suggest" not in text("unreached", "t.py::a")
    assert "mregtest suggest" not in text("survived", "scenarios.py:acks")


def test_the_terminal_names_suggest_once_for_the_misses_that_get_only_a_line():
    mutants = [miss(f"id-{number}", "survived", "f", nearest="t.py::a") for number in range(9)]
    text = terminal(report(mutants))
    assert "`mregtest suggest` tries to write tests for 9 misses" in text
    assert sum("mregtest suggest" in line for line in text.splitlines()) == 2
