"""The rules that name a cause, against scenarios that are plain functions of their world."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest.replay.cause_rules import Diagnosis, diagnose, instability_of
from mregtest.worlds.world import BUILT_IN_AXES, World


class Simulation:
    """Answers experiments with `hash_in(world)`, and with `hash_in_fork(shake)` for forks."""

    def __init__(self, hash_in, hash_in_fork=None):
        self.hash_in = hash_in
        self.hash_in_fork = hash_in_fork
        self.runs = {}

    def _hash(self, world, repeat):
        if (world, repeat) not in self.runs:
            self.runs[world, repeat] = self.hash_in(world)
        return self.runs[world, repeat]

    def hashes(self, worlds):
        return [self._hash(world, 0) for world in worlds]

    def repeated_hashes(self, world, count):
        return [self._hash(world, repeat) for repeat in range(count)]

    def forked_hashes(self, world, point, shakes):
        return [self.hash_in_fork(shake) for shake in shakes]


def reads(*axes):
    return lambda world: str([world.draw(axis) for axis in axes])


def never_the_same():
    numbers = count()
    return lambda _: str(next(numbers))


def observe(simulation, touched=(), *, pinned=(), live=()):
    worlds = [World(1, index, pinned=pinned, live=live) for index in range(10)]
    can_fork = simulation.hash_in_fork is not None
    hashes = simulation.hashes(worlds)
    return instability_of(worlds, hashes, touched, BUILT_IN_AXES, can_fork=can_fork)


def diagnosis_of(simulation, touched=(), **options):
    return diagnose(observe(simulation, touched, **options), simulation)


ORDINARY_AXES = sorted({*BUILT_IN_AXES} - {"address", "schedule", "state"})


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.sets(st.sampled_from(ORDINARY_AXES), min_size=1), st.sets(st.sampled_from(ORDINARY_AXES)))
def test_the_causes_are_the_axes_that_are_read_whichever_are_touched(axes, touched):
    causes = tuple(sorted(axes))
    diagnosis = diagnosis_of(Simulation(reads(*causes)), touched)
    assert (diagnosis.causes, diagnosis.repeatable) == (causes, True)


@pytest.mark.parametrize("parts", [("umask",), ("terminal size", "user name")])
def test_the_parts_of_the_host_that_are_read_are_named(parts):
    simulation = Simulation(
        lambda world: str([world.draw("host").part(one).index for one in parts])
    )
    assert diagnosis_of(simulation) == Diagnosis(("host",), True, parts)


def test_axes_that_matter_only_together_are_both_named():
    simulation = Simulation(
        lambda world: str(world.draw("locale").plain or world.draw("host").plain)
    )
    assert diagnosis_of(simulation).causes == ("host", "locale")


def test_the_likeliest_axes_come_first_and_those_not_varied_are_left_out():
    simulation = Simulation(reads("entropy"))
    seen = observe(simulation, {"entropy", "schedule", "clock"}, pinned=("clock",), live=("host",))
    assert seen.suspects[:3] == ("schedule", "hash-order", "entropy")
    assert {*BUILT_IN_AXES} - {*seen.suspects} == {"clock", "host"}
    assert [world.index for world in seen.differing] == list(range(1, 10))


def test_the_usual_cause_costs_eight_runs():
    simulation = Simulation(reads("hash-order"))
    assert diagnosis_of(simulation).causes == ("hash-order",)
    assert len(simulation.runs) == 10 + 8


def test_a_pinned_axis_is_no_cause():
    assert diagnosis_of(Simulation(reads("clock", "host")), pinned=("clock",)).causes == ("host",)


def test_state_is_no_cause_beside_path():
    assert diagnosis_of(Simulation(reads("state"))).causes == ("state",)
    assert diagnosis_of(Simulation(reads("state", "path"))).causes == ("path",)


@pytest.mark.parametrize("pinned", [(), ("address",)])
@pytest.mark.parametrize("touched", [(), ("schedule",)])
def test_an_axis_that_only_moves_the_heap_is_not_blamed(touched, pinned):
    simulation = Simulation(reads("address", "locale"))
    expected = Diagnosis(("address",), repeatable=True)
    assert diagnosis_of(simulation, touched, pinned=pinned) == expected


def test_an_untouched_axis_is_doubted_and_more_heaps_are_tried():
    def hash_in(world):
        return str(world.draw("address").index == 107 or not world.draw("clock").plain)

    assert diagnosis_of(Simulation(hash_in)).causes == ("address",)
    assert diagnosis_of(Simulation(hash_in), {"clock"}).causes == ("clock",)


def test_a_schedule_is_never_promised_to_repeat():
    expected = Diagnosis(("schedule",), repeatable=False)
    assert diagnosis_of(Simulation(reads("schedule")), {"schedule"}) == expected
    assert diagnosis_of(Simulation(never_the_same()), {"schedule"}) == expected


def test_what_no_experiment_explains_is_unknown():
    simulation = Simulation(never_the_same(), hash_in_fork=never_the_same())
    assert diagnosis_of(simulation, live=("clock",)) == Diagnosis(("unknown",), repeatable=False)


def test_only_the_live_axis_that_is_read_is_named():
    real_clock = never_the_same()
    simulation = Simulation(lambda world: real_clock(world) if "clock" in world.live else "fixed")
    expected = Diagnosis(("clock",), repeatable=False)
    assert diagnosis_of(simulation, live=("clock", "entropy")) == expected


def test_forks_show_an_address_where_each_process_has_another_heap():
    simulation = Simulation(never_the_same(), hash_in_fork=str)
    assert diagnosis_of(simulation) == Diagnosis(("address",), repeatable=False)


def test_a_test_that_differs_only_after_others_is_diagnosed_in_the_whole_suite():
    alone, suite = Simulation(reads()), Simulation(reads("timezone"))
    seen = observe(suite)
    assert diagnose(seen, alone).causes == ("unknown",)
    assert diagnose(seen, alone, whole_suite=suite).causes == ("timezone",)


def test_a_test_that_repeats_only_in_turn_is_diagnosed_in_turn():
    side_by_side, in_turn = Simulation(never_the_same()), Simulation(reads("path"))
    diagnosis = diagnose(observe(side_by_side), side_by_side, in_turn=in_turn)
    assert diagnosis == Diagnosis(("path",), repeatable=True)
