"""The judge's rules, driven by tables of what tests do, and compared with brute force."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest.judge.located import in_groups, locate
from mregtest.mutants.mutant import LineEdit
from self_audit.judge_tables import LINES, SOURCE, WORLDS, Effect, Table, mutant_at

OUTCOMES = st.sampled_from(["passed", "failed", "died"])


@st.composite
def tables(draw):
    tests = [
        f"test_{n // 4}.py::test_{n}" for n in range(draw(st.integers(1, 12) | st.integers(40, 90)))
    ]
    some = st.sampled_from(tests)
    reach = {function: draw(st.sets(some, max_size=6)) for function in range(LINES)}
    functions = draw(st.lists(st.integers(0, LINES - 1), min_size=1, max_size=8))
    mutants = [mutant_at(*pair) for pair in enumerate(functions)]
    effects = {}
    for one, function in zip(mutants, functions, strict=True):
        reaching, worlds = (
            st.sampled_from(sorted(reach[function])),
            st.sampled_from([None, None, 3]),
        )
        direct = st.builds(Effect, reaching, st.none(), worlds, OUTCOMES)
        later = st.builds(Effect, some, reaching, worlds, OUTCOMES).filter(
            lambda effect: tests.index(effect.after) < tests.index(effect.test)
        )
        effects[one.id] = draw(st.lists(direct | later, max_size=2)) if reach[function] else []
    ids = st.sampled_from(sorted(effects))
    hides = {pair for pair in draw(st.sets(st.tuples(ids, ids), max_size=4)) if len({*pair}) == 2}
    flaky, depends_on = draw(st.sets(some, max_size=3)), draw(st.dictionaries(some, some))
    clash = draw(st.frozensets(ids, max_size=3).filter(lambda some: len(some) != 1))
    flags, slowed = draw(st.tuples(st.booleans(), st.booleans())), st.tuples(ids, some)
    rest = hides, clash, *flags, draw(st.sets(some)), draw(st.sets(slowed, max_size=2))
    reached = {one.id for one, function in zip(mutants, functions, strict=True) if reach[function]}
    isolating = draw(st.sets(ids, max_size=1)) & reached
    return Table(tests, reach, effects, flaky, depends_on, *rest, isolating), mutants


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(tables())
def test_the_catches_are_those_of_brute_force(drawn):
    table, mutants = drawn
    everywhere = table.by_brute_force(mutants, WORLDS)
    catches = table.judged(mutants)
    assert table.by_brute_force(mutants, WORLDS[:1]) <= catches.keys() <= everywhere
    assert table.judged(mutants, is_thorough=True).keys() == everywhere
    for mutant, (trial, test, *_) in catches.items():
        assert [one.id for one in trial.mutants] == [mutant]
        assert test not in table.flaky
        assert trial.control() in table.trials
        own = [one for one in table.trials if one.mutants == trial.mutants and not one.is_control]
        assert sum(test in one.tests and one.world == trial.world for one in own) >= 2


def test_misses_that_do_not_overlap_cost_one_run_of_the_suite_between_them():
    tests = [f"test_a.py::test_{n}" for n in range(60)]
    mutants = [mutant_at(n, n) for n in range(LINES)]
    reach = {function: set(tests) for function in range(LINES)}
    table = Table(tests, reach, {one.id: [] for one in mutants})
    assert table.judged(mutants) == {}
    assert [len(one.mutants) for one in table.trials if len(one.tests) == len(tests)] == [LINES]


def test_two_mutants_that_together_change_every_test_spoil_no_run_of_a_large_suite():
    tests = [f"test_a.py::test_{n}" for n in range(300)]
    mutants = [mutant_at(n, n) for n in range(LINES)]
    reach = {function: set(tests) for function in range(LINES)}
    table = Table(tests, reach, {one.id: [] for one in mutants}, clash=frozenset({"m1", "m4"}))
    assert table.judged(mutants) == {}
    assert sorted(len(one.mutants) for one in table.trials if len(one.tests) > 64) == [1, LINES - 1]


MANY = [f"test_{n}.py::test_it" for n in range(120)]


@pytest.mark.parametrize(
    ("first", "depends_on"),
    [
        pytest.param(Effect(MANY[90]), {}, id="changes the same test"),
        pytest.param(Effect(MANY[90], outcome="failed"), {}, id="fails the same test"),
        pytest.param(Effect(MANY[90]), {MANY[90]: MANY[5]}, id="the order changes it too"),
        pytest.param(Effect(MANY[10], outcome="failed"), {}, id="fails the earlier test"),
    ],
)
def test_a_mutant_that_shows_only_after_an_earlier_test_is_not_hidden_by_another(first, depends_on):
    mutants = [mutant_at(0, 0), mutant_at(1, 1)]
    effects = {"m0": [first], "m1": [Effect(MANY[90], after=MANY[10])]}
    reach = {0: {first.test}, 1: {MANY[10]}}
    table = Table(MANY, reach, effects, depends_on=depends_on, skips_nearest=True)
    assert table.judged(mutants).keys() == {"m0", "m1"}


def test_a_mutant_that_makes_a_test_do_in_its_suite_what_it_does_alone_is_caught():
    depends_on = {MANY[90]: MANY[10]}
    table = Table(MANY, {0: {MANY[10]}}, {"m0": []}, depends_on=depends_on, isolating={"m0"})
    assert table.judged([mutant_at(0, 0)])["m0"].test == MANY[90]


def test_a_slow_test_is_followed_up_alone_with_the_mutants_that_it_reaches():
    tests = [f"test_a.py::test_{n}" for n in range(60)]
    mutants = [mutant_at(n, n) for n in range(LINES)]
    reach = {function: {tests[function // 2]} for function in range(LINES)}
    effects = {f"m{n}": [Effect(tests[n // 2])] * (n % 2) for n in range(LINES)}
    table = Table(tests, reach, effects, skips_nearest=True, slow=set(tests[:3]))
    assert table.judged(mutants).keys() == {"m1", "m3", "m5"}
    plain = [one for one in table.trials if one.world == WORLDS[0] and not one.is_control]
    sizes = {(len(one.tests), len(one.mutants)) for one in plain}
    assert sizes == {(1, 1), (1, 2), (60, 3), (60, LINES)}


def test_what_is_left_of_two_groups_shares_one_run_of_the_suite():
    mutants = [mutant_at(0, 0), mutant_at(1, 1), mutant_at(2, 0), mutant_at(3, 1)]
    effects = {"m0": [Effect(MANY[0])], "m1": [], "m2": [], "m3": [Effect(MANY[0])]}
    table = Table(MANY, {0: {MANY[0]}, 1: {MANY[0]}}, effects, skips_nearest=True)
    assert table.judged(mutants).keys() == {"m0", "m3"}
    whole = {tuple(m.id for m in one.mutants) for one in table.trials if one.tests == (*MANY,)}
    assert whole == {("m0", "m1"), ("m2", "m3"), ("m1", "m2")}


@pytest.mark.parametrize("effects", [[], [Effect(MANY[0])]], ids=["no catch", "beside a catch"])
def test_a_mutant_that_only_slows_a_test_is_stopped_in_one_run_of_the_suite(effects):
    mutants, reach = [mutant_at(0, 0), mutant_at(1, 1)], {0: {MANY[0]}, 1: {MANY[9]}}
    table = Table(
        MANY, reach, {"m0": effects, "m1": []}, skips_nearest=True, slowed={("m1", MANY[9])}
    )
    assert len(table.judged(mutants)) == len(effects)
    assert sorted(one.is_hasty for one in table.trials if one.tests == (*MANY,)) == [False, True]


def test_a_flaky_witness_is_found_out_before_a_large_suite_is_run():
    tests = [f"test_a.py::test_{n}" for n in range(300)]
    mutants = [mutant_at(n, n) for n in range(LINES)]
    reach = {function: set(tests[function::12]) for function in range(LINES)}
    table = Table(tests, reach, {one.id: [] for one in mutants}, flaky=set(tests[:LINES]))
    assert table.judged(mutants) == {}
    whole = [one for one in table.trials if len(one.tests) == len(tests) and not one.is_control]
    assert [len(one.mutants) for one in whole] == [LINES]


def test_a_catch_falls_once_controls_differ_in_the_field_that_it_rests_on():
    test, one = "test_a.py::test_0", mutant_at(0, 0)
    table = Table([test], {0: {test}}, {one.id: [Effect(test)]})
    catch = table.judged([one])[one.id]
    assert catch.stands
    catch.trial.suite.doubt(test, [catch.was, {**catch.was, "hash": "by chance"}])
    assert not catch.stands


@pytest.mark.parametrize("is_usual", [True, False])
def test_the_other_worlds_collect_what_a_mutant_needs_if_its_catch_is_likely_to_fall(is_usual):
    first, witness, other = tests = [f"test_a.py::test_{n}" for n in range(3)]
    one, depends_on = mutant_at(0, 0), {} if is_usual else {witness: first}
    table = Table(tests, {0: {witness, other}}, {one.id: [Effect(witness)]}, depends_on=depends_on)
    assert table.judged([one])[one.id].test == witness
    assert table.replayed == {witness}
    assert table.collected == ({witness} if is_usual else {witness, other})


def test_mutants_of_one_line_go_in_different_groups():
    a, b, c = mutant_at(0, 1), mutant_at(1, 1), mutant_at(2, 2)
    assert in_groups([a, b, c]) == [(a, c), (b,)]


def test_mutants_that_add_lines_in_one_place_share_a_group_unless_one_changes_that_line():
    def adding(one):
        mutant = replace(one.mutant, other_edits=(LineEdit(2, 2, ("    pass",)),))
        return locate(mutant, SOURCE)

    a, b, on_that_line = adding(mutant_at(0, 1)), adding(mutant_at(1, 2)), mutant_at(2, 0)
    assert in_groups([a, b, on_that_line]) == [(a, b), (on_that_line,)]
