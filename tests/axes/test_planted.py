"""A planted bug of each shape is caught and blamed on its axis, and its clean twin is stable.

Every shape is run in ten worlds. Replaying one takes about 30 processes, so only one goes
through `mregtest replay`. The thorough tests replay one shape of each axis, or with
MREGTEST_EVERY_SHAPE=1 all of them (several minutes).
"""

import os
import re
import shlex
from pathlib import Path

import pytest

from mregtest.worlds.environment import missing_axes
from mregtest.worlds.world import BUILT_IN_AXES, World

SOURCE = (Path(__file__).parent / "projects" / "planted.py").read_text(encoding="utf-8")
NAMES = re.findall(r"@scenario\n(?:async )?def (\w+)", SOURCE)
EVERY_SHAPE = os.environ.get("MREGTEST_EVERY_SHAPE") == "1"


def axis_of(name):
    return name.partition("__")[0].replace("_", "-")


AXES = [axis for axis in BUILT_IN_AXES if axis not in missing_axes(python=True)]
BUGS = [name for name in NAMES if not name.endswith("_clean") and axis_of(name) in AXES]
if os.name == "nt":  # Its files have no modes.
    BUGS.remove("host__file_mode")
FIRST = {axis: next(name for name in BUGS if axis_of(name) == axis) for axis in AXES}


@pytest.fixture
def seen(in_world):
    def calls(name, world):
        result = in_world("planted_values.py", world)["values"]
        assert "error" not in result, result["error"]
        return result["value"][name]

    return lambda name, *worlds: {value for world in worlds for value in calls(name, world)}


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_differs_in_ten_worlds_and_its_twin_does_not(seen, name):
    worlds = [World(1, run) for run in range(10)]
    assert len(seen(name, *worlds)) > 1
    assert len(seen(f"{name}_clean", *worlds)) == 1


# Addresses move with every axis, and a state leak shows within one world.
@pytest.mark.parametrize("name", [n for n in BUGS if axis_of(n) not in ("address", "state")])
def test_no_other_axis_moves_a_bug(seen, name):
    plain = seen(name, World(1, 0))
    assert seen(name, World(1, 3).borrowing({axis_of(name): 0})) == plain
    assert len(plain) == 1 or axis_of(name) == "path"  # A later call gets new temporary names.


@pytest.mark.thorough
def test_a_race_between_processes_is_blamed_on_the_schedule(project):
    race = """
        import multiprocessing

        def scenario():
            results = multiprocessing.SimpleQueue()
            for number in range(2):
                multiprocessing.Process(target=results.put, args=[number]).start()
            return results.get(), results.get()
        """
    project.write({"race.py": race})
    entry = project.run("replay", "race.py:scenario", "--runs", 5, expect=1).scenario
    assert entry["causes"] == ["schedule"]


# The tests of `replay` and `explain` blame each of the other axes.
@pytest.mark.skipif("locale" not in AXES, reason="this system cannot vary the locale")
def test_replay_blames_the_locale(project):
    project.write({"planted.py": SOURCE})
    bug = project.run("replay", "planted.py:locale__read", "--runs", 2, expect=1).scenario
    assert (bug["verdict"], bug["causes"]) == ("unstable", ["locale"])


@pytest.mark.thorough
@pytest.mark.parametrize("name", BUGS if EVERY_SHAPE else FIRST.values())
def test_replay_blames_a_bug_and_its_command_reproduces_it(project, name):
    axis, twin = axis_of(name), f"{name}_clean"
    project.write({"planted.py": SOURCE})
    result = project.run(
        "replay", f"planted.py:{name}", f"planted.py:{twin}", "--runs", 10, expect=1
    )
    bug = result.scenarios[name]
    verdict = "state-leak" if axis == "state" else "unstable"
    assert (bug["verdict"], bug["causes"]) == (verdict, [axis])
    assert result.scenarios[twin]["verdict"] == "stable"
    command = re.search(rf"mregtest (replay planted.py:{name} .*)", result.output)
    again = project.run(*shlex.split(command[1]), expect=1).scenario
    assert again["verdict"] == verdict
    # Addresses and races need not come out the same way twice.
    assert axis in ("address", "schedule") or again["divergence"] == bug["divergence"]
