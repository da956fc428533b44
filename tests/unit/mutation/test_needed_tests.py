"""Which tests a verdict rests on, and which tests are replayed together."""

from dataclasses import replace
from pathlib import Path

from baselines import (
    CODE,
    IN_LABEL,
    OTHER_LIMIT,
    OTHER_SEPARATOR,
    SOURCE_MAP,
    baseline,
    call,
    plan_for,
)
from mregtest.model.mutant import Span
from mregtest.model.mutation.baseline import Baseline, GroupBaseline
from mregtest.model.mutation.changed_code import probes_of_changed_lines
from mregtest.model.mutation.decision import TrialOutcome
from mregtest.model.mutation.needed_tests import needed_tests, outcomes_that_stand
from mregtest.model.mutation.ordering import named_after
from mregtest.model.mutation.planning import plan_trials
from mregtest.model.mutation.replay_units import replay_units
from mregtest.model.mutation.source_map import SourceMap
from mregtest.model.probes import function_probe
from mregtest.model.settings import Settings
from mregtest.model.verdicts import Errored

LABEL = function_probe("pkg.py", "label")
REACHES = call("t.py::reaches", LABEL, IN_LABEL)
ENTERS = call("t.py::enters", LABEL)
READS_CLOCK = call("t.py::reads_clock", touched=["clock"])
UNRELATED = call("t.py::unrelated")


def partial(*calls_by_world):
    (group,) = baseline(*calls_by_world).groups
    group.plain.run.loaded["hits"].append(function_probe("pkg.py", ""))
    settings = Settings(root=Path())
    return Baseline([GroupBaseline(group.scenarios, group.trust, settings, group.source)], [])


def caught_by(test):
    return {0: TrialOutcome(verdict=Errored("any verdict will do"), caught_by=test)}


def test_a_catch_needs_only_its_test():
    plan = plan_for(OTHER_SEPARATOR, partial([REACHES, ENTERS], []))
    assert needed_tests(plan, caught_by("t.py::reaches")) == {"t.py::reaches"}
    assert needed_tests(plan, caught_by("scenarios.py:declared")) == set()


def test_a_miss_needs_each_test_that_enters_its_function():
    plan = plan_for(OTHER_SEPARATOR, partial([REACHES, ENTERS, READS_CLOCK, UNRELATED], []))
    assert needed_tests(plan, {0: TrialOutcome()}) == {"t.py::reaches", "t.py::enters"}


def test_a_function_that_no_test_enters_needs_those_that_touch_an_axis():
    plan = plan_for(OTHER_SEPARATOR, partial([READS_CLOCK, UNRELATED], []))
    assert needed_tests(plan, {}) == {"t.py::reads_clock"}


def test_a_miss_that_any_test_might_see_needs_them_all():
    suite = partial([REACHES, UNRELATED], [])
    assert needed_tests(plan_for(OTHER_LIMIT, suite), {0: TrialOutcome()}) is None
    lingers = {1: TrialOutcome(needs_all_tests=True)}
    assert needed_tests(plan_for(OTHER_SEPARATOR, suite), lingers) is None


def test_a_miss_in_a_default_needs_only_the_tests_that_enter_its_function():
    source_map = SourceMap("pkg.py", "def label(names=8):\n    return names\n")
    mutant = replace(OTHER_LIMIT, span=Span(1, 16, 1, 17), axes=("hash-order",))
    suite = partial([ENTERS, UNRELATED], [ENTERS])
    replayed = {mutant.id: frozenset(["t.py::enters"])}
    (plan,) = plan_trials([mutant], suite, lambda _: source_map, replayed=replayed)
    assert needed_tests(plan, {0: TrialOutcome()}) == {"t.py::enters"}
    trials = [plan.trial_in(world, set()) for world in suite.worlds]
    assert [(trial.at_import, len(trial.likely)) for trial in trials] == [(True, 2), (True, 1)]


def test_a_full_baseline_needs_nothing_more():
    assert needed_tests(plan_for(OTHER_LIMIT, baseline([REACHES], [REACHES])), {}) == set()


def test_a_mutant_does_not_see_what_was_replayed_for_others():
    suite = partial([ENTERS, UNRELATED], [ENTERS, {**REACHES, "name": "t.py::unrelated"}])
    plan = plan_for(OTHER_SEPARATOR, suite)
    for replayed, is_reached in (("t.py::enters", False), ("t.py::unrelated", True)):
        own = replace(plan, reach=plan.reach.with_replayed(frozenset([replayed])))
        assert own.reach.includes_any([IN_LABEL]) is is_reached
        assert (own.trial_in(suite.worlds[1], set()) is not None) is is_reached


def test_a_catch_stands_only_if_its_test_proves_stable():
    suite = partial([REACHES, ENTERS], [REACHES, {**ENTERS, "hash": "other"}])
    outcomes = {
        "sound": caught_by("t.py::reaches"),
        "doubtful": caught_by("t.py::enters"),
        "missed": {0: TrialOutcome(), 1: TrialOutcome()},
    }
    kept = {name: list(own) for name, own in outcomes_that_stand(outcomes, suite).items()}
    assert kept == {"sound": [0], "doubtful": [], "missed": [0]}


def test_units_keep_to_one_file_and_leave_a_costly_test_alone():
    calls = [call(f"a.py::{number}") for number in range(10)]
    calls += [call("b.py::0"), call("b.py::costly", steps=10**6), call("b.py::2")]
    calls += [call(f"sharing.py::{number}") for number in range(10)]
    plain = baseline(calls, lingering={"sharing.py": []}).groups[0].plain
    assert list(map(len, replay_units(plain))) == [8, 2, 2, 1, 10]


def test_a_changed_line_leads_to_its_function_or_to_every_test():
    assert probes_of_changed_lines(SOURCE_MAP, [range(7, 10)]) == {LABEL}
    assert probes_of_changed_lines(SOURCE_MAP, [range(1, 2)]) is None
    with_import = SourceMap("pkg.py", f'"""Text."""\nimport os\n# A comment.\n{CODE}')
    assert probes_of_changed_lines(with_import, [range(1, 4)]) == set()


def test_the_tests_that_name_a_row_of_a_table_come_first():
    names = [*(f"plural[word{n}]" for n in range(50)), "plural[oxen]", "plural[goose-geese]"]
    plain = baseline([call(f"t.py::{name}") for name in names]).groups[0].plain
    assert named_after('PLURAL = {"oxen": 1, "Goose": "geese", "word": 2}', plain) == (51, 50)
