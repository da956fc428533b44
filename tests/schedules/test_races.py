"""Races are found, repeated and explained, and their correct twins are stable.

MREGTEST_WORLD_SEEDS    how many world seeds the thorough tests try (default 1)
"""

import os
import shlex
from pathlib import Path

import pytest

from schedules import races
from support import not_on_windows

SOURCE = Path(races.__file__).read_text(encoding="utf-8")
SEEDS = range(1, 1 + int(os.environ.get("MREGTEST_WORLD_SEEDS", "1")))
METER = {
    "meter/__init__.py": """
        import threading

        class Meter:
            def __init__(self):
                self.readings, self.unused = {}, 0
                self._lock = threading.Lock()

            def count(self, name):
                with self._lock:
                    seen = self.readings.get(name, 0)
                    self.readings[name] = seen + 1
                return seen

            def total(self):
                return sum(self.readings.values())

            def alone(self):
                with self._lock:
                    self.unused += 1
        """,
    "test_meter.py": """
        from concurrent.futures import ThreadPoolExecutor
        from meter import Meter

        def test_shared():
            meter = Meter()
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(meter.count, "aaa"))
            meter.total()

        def test_alone():
            Meter().alone()
        """,
}


def replayed(project, names, *options, expect):
    targets = [f"races.py:{name}" for name in names]
    result = project.write({"races.py": SOURCE}).run("replay", *targets, *options, expect=expect)
    return result.report["scenarios"]


@pytest.mark.thorough
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", [*races.THREAD_RACES, *races.ASYNC_RACES])
def test_a_race_is_unstable_and_its_twin_is_not(project, name, seed):
    racy, safe = replayed(project, [f"{name}_racy", f"{name}_safe"], "--world-seed", seed, expect=1)
    assert (racy["verdict"], racy["causes"]) == ("unstable", ["schedule"])
    assert (safe["verdict"], safe["unvaried"]) == ("stable", [])
    again = project.run(*shlex.split(racy["reproduce"])[1:], expect=1).scenario
    assert again["hashes"][1] == racy["hashes"][racy["worlds"].index(again["worlds"][1])]


def test_a_deadlock_names_each_thread_and_lock(project):
    (entry,) = replayed(project, ["lock_order_racy"], "--runs", 2, expect=1)
    assert "deadlock: Thread-1 (run) waits for a lock of Thread-2 (run) at " in entry["reason"]


def test_a_wait_that_nothing_can_end_is_an_error_and_no_hang(project):
    code = """
        import threading
        def run():
            thread = threading.Thread(target=lambda: threading.Event().wait(), daemon=True)
            thread.start()
            thread.join()
        """
    entry = project.write({"s.py": code}).run("replay", "s.py:run", "--runs", 1).scenario
    assert entry["verdict"] == "error" and "deadlock: MainThread waits at" in entry["reason"]


def test_a_thread_that_blocks_on_real_input_gives_up_its_turn(project):
    code = """
        import os, threading
        def run():
            reader, writer = os.pipe()
            thread = threading.Thread(target=os.read, args=(reader, 1))
            thread.start()
            os.write(writer, b"x")
            thread.join()
        """
    entry = project.write({"s.py": code}).run("replay", "s.py:run", "--runs", 2, expect=0).scenario
    assert entry["unvaried"] == ["schedule"]


def test_explain_shows_the_lines_that_race_and_its_command_repeats_them(project):
    project.write(METER).edit(
        "meter/__init__.py", "with self._lock:\n            seen", "if 1:\n            seen"
    )
    entry = project.run("explain", "test_meter.py::test_shared", "--runs", 2, expect=1).scenario
    assert entry["causes"] == ["schedule"] and "It takes 1 switch:" in entry["reason"]
    assert {site["line"] for site in entry["sites"][:2]} == {10, 11}
    assert "--world 1:1000" in entry["reproduce"]


def test_a_lock_that_a_test_needs_is_flagged_and_guarded(project):
    options = ("--runs", 2, "--operators", "drop-lock,narrow-lock")
    dropped, narrowed, alone = project.write(METER).run("gate", "update", *options).mutants[:3]
    assert dropped["guard"] == "worlds" and "1:1000" in dropped["world"]
    assert "no test shares this object between threads" in alone["reason"]
    assert narrowed["verdict"] == "flagged"
    project.run("gate", "check", expect=0)


@not_on_windows("there it is a small number, which is not masked")
def test_the_identifier_of_a_thread_is_no_difference(project):
    owner = """
        import threading
        def owner():
            return {"held by": threading.get_ident()}
        """
    test = """
        from concurrent.futures import ThreadPoolExecutor
        from meter import owner
        def test_owner():
            with ThreadPoolExecutor(1) as pool:
                assert pool.submit(owner).result() != owner()
        """
    project.write({"meter/__init__.py": owner, "test_meter.py": test})
    entry = project.run("replay", "test_meter.py", "--runs", 3, expect=0).scenario
    assert entry["verdict"] == "stable"
