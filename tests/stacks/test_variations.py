"""What a world varies of the project and the machine, and what it says that it cannot vary."""

import os
import subprocess
import sys

import pytest

from mregtest.worlds.axes import locale
from mregtest.worlds.axes.host import vector_instructions
from support import not_on_windows

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs the preloaded library")

SCENARIOS = """
    import hashlib
    import locale
    import os
    import sqlite3
    import subprocess

    def place():
        return hashlib.sha256(__file__.encode()).hexdigest()

    def file_time():
        return os.path.getmtime(__file__)

    def file_time_in_a_program():
        seconds = int(subprocess.check_output(["stat", "-c", "%Y", __file__]))
        return seconds == int(os.path.getmtime(__file__)) or seconds

    def vectors():
        import numpy

        return sorted(k for k, has in numpy._core._multiarray_umath.__cpu_features__.items() if has)

    def month():
        return bool(locale.setlocale(locale.LC_ALL, ""))

    def refused_keys():
        database = sqlite3.connect(":memory:")
        database.create_collation("gone", lambda one, other: 0)
        database.execute("CREATE TABLE t (a, b COLLATE gone)")
        database.create_collation("gone", None)
        return database.execute("SELECT a, b FROM t ORDER BY a").fetchall()

    def other_driver():
        import driver

        return driver.connect().cursor()
    """
DRIVER = """
    paramstyle = "qmark"

    class Connection:
        def cursor(self):
            return 1

        def close(self):
            pass

    def connect():
        return Connection()
    """


@pytest.fixture
def replay(project):
    project.write({"s.py": SCENARIOS, "driver.py": DRIVER})
    os.utime(project.root / "s.py", (1_700_000_000, 1_700_000_000))
    return lambda name, world: project.run("replay", f"s.py:{name}", "--world", world).scenario


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("place", "path"),
        pytest.param("file_time", "clock", marks=not_on_windows("Wine keeps no time of creation")),
    ],
)
def test_the_projects_place_and_file_times_vary(replay, name, cause):
    assert replay(name, "1:2")["causes"] == [cause]


@on_linux
def test_python_and_other_programs_agree_on_the_times_of_the_projects_files(replay):
    assert replay("file_time_in_a_program", "1:2")["verdict"] == "stable"


@pytest.mark.skipif(not vector_instructions._optional(), reason="NumPy has no choice here")
def test_numpys_vector_instructions_vary(replay):
    assert "depends on the vector instructions" in replay("vectors", "1:3")["reason"]


def test_the_locale_is_unvaried_unless_a_foreign_one_is_installed(replay):
    assert replay("month", "1:2")["unvaried"] == ([] if locale.has_foreign_locale() else ["locale"])


@pytest.mark.parametrize("name", ["refused_keys", "other_driver"])
def test_rows_that_cannot_be_reordered_are_named(replay, name):
    entry = replay(name, "1:1")
    assert (entry["verdict"], entry["unvaried"]) == ("stable", ["row-order"])


@on_linux
def test_a_walk_inside_the_c_library_is_named(project):
    walk = """
        #include <ftw.h>
        static int visit(const char *path, const struct stat *status, int kind) { return 0; }
        int main(void) { return ftw(".", visit, 4); }
        """
    project.write({"walk.c": walk})
    subprocess.run(["cc", "walk.c", "-o", "walk"], cwd=project.root, check=True)
    entry = project.run("replay", "--runs", 2, "--", "./walk", expect=0).scenario
    assert entry["unvaried"] == ["dir-order"]


def test_a_dropped_lock_is_caught_though_one_thread_makes_most_accesses_under_it(project):
    package = """
        import threading

        LOCK, BUSY = threading.Lock(), []

        def total(rows):
            with LOCK:
                BUSY.append(1)
                found = sum(len(BUSY) * row.real for row in rows)
                BUSY.pop()
                return found
        """
    scenario = """
        from concurrent.futures import ThreadPoolExecutor

        import lib

        def run():
            with ThreadPoolExecutor(2) as pool:
                return list(pool.map(lib.total, [range(40_000)] * 2))
        """
    project.write({"lib.py": package, "s.py": scenario})
    options = ("--scenario", "s.py:run", "--operators", "drop-lock", "--runs", 2)
    assert project.run("mutate", "lib.py", *options).verdicts == {"total": "flagged"}
