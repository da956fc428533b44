"""A world breaks nothing that works on a real machine."""

import ast
import os
import sys
import time
from pathlib import Path

import pytest

from mregtest.worlds.world import World

DAY = 86_400
# Plain, reversed, and shuffled.
WORLDS = [World(1, 0), World(1, 1), World(1, 2)]

ELAPSED = {
    "a_sleep_moves_every_clock_but_the_cpu_clock": DAY,
    "timeouts_run_out": (6 if os.name == "posix" else 5) * DAY,
    "epoll_gives_an_event_that_comes_only_once": 2 * DAY if sys.platform == "linux" else 0,
    "sleepers_wake_by_deadline": 3 * DAY,
    "a_timeout_runs_out_beside_a_blocked_thread": 0.02,
    "idle_pool_workers_do_not_hold_time_back": 3 * DAY,
    "a_scheduler_runs_its_events": DAY,
    "equal_timers_fire_together": 0.4,
    "a_wait_for_a_lock_that_a_timer_releases_takes_its_time": 0.01,
    "an_event_loop_waits_for_its_threads": 2 * DAY,
    "as_completed_gives_what_finished_before_its_timeout": 100,
    "async_as_completed_keeps_its_timeout_and_never_deadlocks": 10,
    "a_child_process_is_really_awaited": 0.05,
    "a_child_that_has_ended_does_not_hold_time_back": 2 * DAY,
}


def functions(file):
    tree = ast.parse((Path(__file__).parent / "projects" / file).read_bytes())
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    return [name for name in names if not name.startswith("_")]


@pytest.mark.parametrize("name", functions("waiting.py"))
def test_waits_end_and_run_clock_is_the_same_in_every_world(in_world, name):
    for world in [*WORLDS, World(1, 3, pinned=("clock",))]:
        result = in_world("waiting.py", world)[name]
        assert "error" not in result, f"{world}: {result['error']}"
        assert result["value"] == ELAPSED.get(name, 0), world


@pytest.mark.parametrize("name", functions("ordinary.py"))
def test_ordinary_code_works(in_world, name):
    for world in (World(1, 0), World(1, 3)):
        result = in_world("ordinary.py", world)[name]
        assert "error" not in result, f"{world}: {result['error']}"


@pytest.fixture
def after_late_pytest(in_world):
    """Importing pytest makes the clock axis run time-machine's module a second time."""
    return in_world("special.py", World(1, 0), "pytest_imported_later", "classes_imported_later")


def test_the_time_machine_fixture_works_when_pytest_comes_later(after_late_pytest):
    assert after_late_pytest["pytest_imported_later"].get("value") == [0, 2020]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="time-machine cannot set the zone here")
def test_time_machine_still_knows_test_cases_and_zones(after_late_pytest):
    assert after_late_pytest["classes_imported_later"].get("value") == [1999, "JST"]
