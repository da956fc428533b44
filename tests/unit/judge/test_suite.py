"""What a suite knows of its tests."""

from self_audit.judge_tables import WORLDS, Table, suite_of

TESTS = ["test_a.py::test_z", "test_a.py::test_y"]


def run_in(world, reaching):
    return Table(TESTS, {0: {reaching}}, {}).run(world, TESTS)


def test_tests_that_only_a_mutant_brings_about_come_last_by_name():
    new = [f"test_a.py::test_new[{n}]" for n in range(8)]
    suite = suite_of(run_in(WORLDS[0], TESTS[0]))
    assert suite.in_order([*new[::-1], *TESTS[::-1]]) == (*TESTS, *new)


def test_each_suite_has_its_own_runs_and_reach():
    first, second = (suite_of(run_in(WORLDS[0], test)) for test in TESTS)
    first.add_runs([run_in(WORLDS[1], TESTS[0])])
    assert [one.reaching(["a.py::f0"]) for one in (first, second)] == [(TESTS[0],), (TESTS[1],)]
    assert second.reaching(["a.py::f0"], WORLDS[1]) == (TESTS[1],)
