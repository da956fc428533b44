"""How the judge follows up what a group shows, on tables that are small enough to be traced."""

from dataclasses import replace

from mregtest.worlds.world import FIRST_FURTHER_SCHEDULE
from self_audit.judge_tables import LINES, Effect, Table, mutant_at

TESTS = [f"test_{n // 5}.py::test_{n}" for n in range(40)]


def test_what_earlier_tests_of_their_files_leave_is_found_with_no_control_of_the_whole_suite():
    # Each file's last test shows the mutant, once the test before it has run it.
    effects = [Effect(TESTS[n + 4], after=TESTS[n + 3]) for n in range(10, 40, 5)]
    reach = {0: {*TESTS[:2], *(effect.after for effect in effects)}}
    table = Table(TESTS, reach, {"m0": effects}, skips_nearest=True)
    assert table.judged([mutant_at(0, 0)])["m0"].trial.tests == tuple(TESTS[10:15])
    controls = {one.tests for one in table.trials if one.is_control}
    assert max(controls, key=len) == tuple(TESTS[10:])


def test_a_test_that_fails_in_every_fork_judges_in_an_interpreter_of_its_own():
    tests = TESTS[:8]
    table = Table(tests, {0: {tests[6]}}, {"m0": [Effect(tests[6])]}, fails_in_forks={*tests[:7]})
    catch = table.judged([mutant_at(0, 0)])["m0"]
    assert (catch.test, catch.trial.is_fresh) == (tests[6], True)


def test_mutants_that_may_add_a_race_face_further_schedules_together_and_then_in_order():
    mutants = [mutant_at(n, n) for n in range(LINES)]
    mutants = [replace(one, mutant=replace(one.mutant, axes=("schedule",))) for one in mutants]
    test, second = TESTS[0], FIRST_FURTHER_SCHEDULE + 1
    effects = {one.id: [Effect(test, world=second)] for one in mutants} | {"m0": []}
    table = Table([test], {n: {test} for n in range(LINES)}, effects, threaded={test: 3})
    catches = table.judged(mutants)
    assert [*catches] == [one.id for one in mutants[1:]]
    assert {catch.trial.world.index for catch in catches.values()} == {second}


def test_a_judge_knows_which_of_its_own_mutants_are_past_the_plain_world():
    for one in (mutant_at(0, 0), mutant_at(1, 0)):
        table = Table(TESTS[:1], {0: {TESTS[0]}}, {one.id: []})
        assert table.judge_after([one]).past_plain_world == {one.id}


def test_a_test_that_differs_only_from_controls_with_other_schedules_catches_nothing():
    first, witness, other = tests = TESTS[:3]
    # Apart from the first test it has another trace, so every run of it alone looks changed.
    table = Table(
        tests,
        {0: {witness}, 1: {witness, other}},
        {"m0": [], "m1": [Effect(other)]},
        depends_on={witness: first},
        shaken={witness},
    )
    catches = table.judged([mutant_at(0, 0), mutant_at(1, 1)])
    assert {mutant: catch.test for mutant, catch in catches.items()} == {"m1": other}
