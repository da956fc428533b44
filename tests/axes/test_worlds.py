"""Worlds repeat exactly, and differ from each other."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mregtest.worlds.axes.address import fix_addresses
from mregtest.worlds.world import BUILT_IN_AXES, World

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, TZ or locales")


@pytest.fixture
def value(in_world):
    def get(name, world, **options):
        if hasattr(world, "__index__"):
            world = World(1, world)
        file, _, function = name.rpartition(":")
        result = in_world(file or "samples.py", world, *[function][: bool(file)], **options)
        assert "error" not in result[function], result[function]["error"]
        return result[function]["value"]

    return get


@pytest.mark.parametrize("name", ["clock", "entropy", "temporary_name", "host", "thread_order"])
def test_a_world_repeats_and_another_differs(value, name):
    assert value(name, 3) == value(name, 3, attempt=1)
    assert value(name, 0) != value(name, 1)


def test_a_later_call_sees_the_same_world_but_new_temporary_names(value):
    (*first, first_name), (*second, second_name) = value("repeated", 3)
    assert first == second
    assert first_name != second_name


def test_pinned_axes_have_the_plain_values(value):
    pinned = World(1, 1, pinned=BUILT_IN_AXES)
    for name in ("entropy", "listing", "temporary_name", "host", "encoding", "zone"):
        assert value(name, pinned) == value(name, 0)
    assert value("run_clock", pinned) == ["2020-01-02T00:00:00.500000+00:00", 0]


def test_two_of_anything_come_in_both_orders_by_run_1(value):
    assert [value("listing", run) for run in (0, 1)] == [["ab", "ab"], ["ba", "ba"]]
    assert [value("thread_order", run) for run in (0, 1)] == [[0, 1, 2], [2, 1, 0]]
    assert value("completion_order", 0) == [[2, 1, 3]] * 2
    assert value("completion_order", 1) == [[3, 1, 2]] * 2


def test_the_heap_is_stirred(value):
    assert len({tuple(value("layout", run)) for run in (0, 1, 3)}) == 3


def test_shaking_reorders_the_plain_world(value):
    assert value("shaken", 0) == [[0, 1, 2], [2, 1, 0]]


@posix
def test_zone_and_encoding_reach_the_process(value):
    assert value("zone", 0) == 0 != value("zone", 1)
    assert value("encoding", 0).upper() == "UTF-8" != value("encoding", 1).upper()


def test_touched_names_the_axes_that_were_consulted(in_world):
    touched = {name: got["touched"] for name, got in in_world("samples.py", World(1, 0)).items()}
    assert touched["global_generator"] == touched["entropy"] == ["entropy"]
    assert touched["seeded"] == touched["layout"] == []
    assert touched["temporary_name"] == ["path"]
    assert touched["host"] == ["host"]
    assert touched["thread_order"] == ["schedule"]


def test_a_seed_set_at_import_is_kept(value):
    assert value("special.py:seeded_at_import", 1) == random.Random(7).random()


def test_numpy_follows_the_world(value):
    first, second, untouched, touched = value("special.py:numpy_sources", 0)
    other = value("special.py:numpy_sources", 1)[0]
    assert first == second and first[0] != other[0] and first[1] != other[1]
    assert (untouched, touched) == ([], ["entropy"])


@posix
def test_our_fork_keeps_the_world_and_a_users_fork_gets_its_own(value):
    seen = value("special.py:forks", 1)
    assert seen == value("special.py:forks", 1, attempt=1)
    assert seen["own"] == seen["parent"]
    assert seen["first"][1] == seen["second"][1] == seen["parent"][0]
    for fact in (0, 2, 3):
        assert len({seen[process][fact] for process in ("parent", "first", "second")}) == 3


@posix
def test_run_1_delays_the_first_process_and_counts_that_as_a_use_of_the_schedule(in_world):
    name = "first_process_starts_late"
    result = in_world("special.py", World(1, 1), name)[name]
    assert result.get("value"), result
    assert "schedule" in result["touched"]


def test_a_child_really_sleeps(value):
    assert value("special.py:real_sleep", 1, role="child", lineage="/a")


def test_live_axes_are_the_real_machine(value):
    world = World(1, 1, live=("clock", "host"))
    assert value("special.py:live", world) == [[2, 1, 0], True, True]


def test_an_observer_hands_single_callers_the_plain_value(value):
    plain, own, callers = value("special.py:observed", 5)
    assert plain == value("special.py:observed", 0)[0]
    assert plain[0] == 2020 != own
    assert callers == [
        ["plain", "clock"],
        ["plain", "entropy"],
        ["plain", "host"],
        ["own", "clock"],
    ]


def test_fixed_addresses_repeat():
    def addresses():
        command = [sys.executable, "-S", "-c", "print(id(None))"]
        return fix_addresses() and {subprocess.check_output(command) for _ in range(3)}

    with ThreadPoolExecutor(1) as own_thread:
        seen = own_thread.submit(addresses).result()
    if not seen:
        pytest.skip("this system does not let a process turn address randomisation off")
    assert len(seen) == 1
