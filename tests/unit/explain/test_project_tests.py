"""When the project's own tests reject a patch."""

import pytest

from mregtest.explain.project_tests import SuiteOutcomes, suite_objection


def objection(before, after, *, reached=False):
    return suite_objection(after, unpatched=lambda: before, reaches_patch=lambda name: reached)


@pytest.mark.parametrize(
    ("before", "after", "reached", "expected"),
    [
        ("failed", "passed", True, None),
        ("failed", "failed", False, None),
        ("skipped", "skipped", True, None),
        ("passed", "failed", False, "makes test_a fail"),
        ("passed", "skipped", False, "makes test_a fail"),
        ("skipped", "failed", False, "makes test_a fail"),
        (None, "failed", False, "makes test_a fail"),
        ("failed", "failed", True, "is reached by test_a, which fails with it and without it"),
    ],
)
def test_the_outcomes_of_a_test_before_and_after(before, after, reached, expected):
    unpatched = SuiteOutcomes({"test_a": before} if before else {}, [])
    assert objection(unpatched, SuiteOutcomes({"test_a": after}, []), reached=reached) == expected


def test_a_file_that_cannot_be_collected_rejects_the_patch():
    broken, sound = SuiteOutcomes({}, ["test_a.py"]), SuiteOutcomes({}, [])
    assert objection(sound, broken) == "keeps pytest from collecting test_a.py"
    assert objection(broken, broken) == "cannot be tested until pytest can collect test_a.py"


def test_a_passing_suite_costs_no_further_run():
    passing = SuiteOutcomes({"test_a": "passed"}, [])
    assert suite_objection(passing, unpatched=pytest.fail, reaches_patch=pytest.fail) is None
