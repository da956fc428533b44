"""Which few tests a mutant faces apart from the whole suite, and in which order."""

from dataclasses import replace

from mregtest.judge import nearest
from mregtest.judge.located import locate
from mregtest.mutants.mutant import Span
from mregtest.mutants.source_map import SourceMap
from self_audit.judge_tables import WORLDS, Table, mutant_at, suite_of

MUTANT = mutant_at(0, 0)
TESTS = [f"test_a.py::test_{n}" for n in range(9)]


def suite_with(*changes, tests=TESTS):
    """A suite whose tests all run the mutant's line. The first ones get these changes."""
    run = Table(tests, {0: set(tests)}, {}).run(WORLDS[0], tests)
    for call, change in zip(run.sequence, changes, strict=False):
        call.update(change)
    return suite_of(run)


def test_tests_are_ranked_by_cost_and_keep_their_order_otherwise():
    suite = suite_with({"seconds": 9}, {"seconds": 1}, {"seconds": 0.2})
    assert nearest.by_cost(suite, TESTS) == [*TESTS[3:], *TESTS[2::-1]]


def test_a_spread_takes_quick_tests_at_even_steps():
    assert nearest.spread(suite_with({"seconds": 1}), TESTS, 4) == tuple(TESTS[1::2])


def test_one_case_of_each_test_comes_before_the_second_case_of_any():
    tests = [f"test_a.py::test_{name}[{case}]" for name in "ab" for case in (0, 1)]
    assert nearest.nearest_tests(suite_with(tests=tests), MUTANT) == tests[::2] + tests[1::2]


def test_a_row_of_a_table_faces_the_tests_that_name_it_in_a_few_files():
    row = replace(MUTANT.mutant, function="<module>", span=Span(1, 7, 1, 14), original='"apple"')
    one = locate(row, SourceMap("a.py", 'ROW = ["apple", "pear"]\n'))
    cases = "plum", "pear", "apple-pear", "pear", "pear", "pear"
    tests = [f"test_{n}.py::test_it[{case}]" for n, case in enumerate(cases)]
    run = Table(tests, {}, {}).run(WORLDS[0], tests)
    suite = suite_of(replace(run, loaded={"hits": [one.location.probe]}))
    assert nearest.nearest_tests(suite, one) == [tests[n] for n in (2, 1, 3)]


def test_a_test_that_takes_a_moment_goes_to_other_worlds_only_if_no_quick_one_will_do():
    moment = {"seconds": 0.2, "touched": ["clock"]}
    assert nearest.tests_for_other_worlds(suite_with(*[moment] * 5), MUTANT) == TESTS[5:]
    assert len(nearest.tests_for_other_worlds(suite_with(*[moment] * 9), MUTANT)) == 1


def test_other_worlds_get_first_the_tests_that_use_the_mutants_axis_and_then_any_axis():
    suite = suite_with({}, {}, {"touched": ["locale"]}, {"touched": ["clock"]})
    one = replace(MUTANT, mutant=replace(MUTANT.mutant, axes=("clock",)))
    assert nearest.tests_for_other_worlds(suite, one) == [TESTS[n] for n in (3, 2, 0, 1)]


def test_the_one_test_on_a_line_is_tried_in_other_worlds_though_many_others_use_an_axis():
    suite = suite_with(*[{"hits": ("a.py::f0",), "touched": ["clock"]}] * 8)
    assert nearest.tests_for_other_worlds(suite, MUTANT)[:2] == [TESTS[-1], TESTS[0]]
