"""`suggest` writes tests that pass under plain pytest, and that catch the misses."""

import subprocess
import sys

import pytest

from support import Project, environment, files_of

OPTIONS = ("--runs", 2, "--operators", "drop-sort,drop-clamp,drop-copy,ignore-epoch")
SHOP = {
    "pyproject.toml": "[tool.mregtest]\nruns = 3\n",
    "shop.py": """
        import os

        class Basket:
            def __init__(self):
                self._items = []

            def add(self, item):
                self._items.append(item)

            def items(self):
                return self._items.copy()

        def hours(asked):
            return min(asked, 40)

        def stamp():
            return int(os.environ.get("SOURCE_DATE_EPOCH", "0"))

        def label(words):
            return "-".join(sorted(words))

        def tag():
            return label(["a", "b"])

        def rule(width):
            return "-" * max(width, 0)
        """,
    "test_shop.py": """
        import unittest

        import pytest

        import shop

        @pytest.fixture
        def basket():
            return shop.Basket()

        def test_basket(basket):
            basket.add("tea")
            assert basket.items() == ["tea"]
            assert basket._items

        @pytest.mark.parametrize(("asked", "given"), [(1, 1), (30, 30)])
        def test_hours(asked, given):
            assert shop.hours(asked) == given

        def test_others():
            assert shop.tag() == "a-b"
            assert shop.rule(2) == "--"

        class TestStamp(unittest.TestCase):
            def test_stamp(self):
                self.assertEqual(shop.stamp(), 0)
        """,
}


def plain_pytest(project):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-pno:cacheprovider"]
    return subprocess.run(command, cwd=project.root, env=environment(), capture_output=True)


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    """The shop after `suggest --apply`, with its tests before that, its misses and the output."""
    project = Project(tmp_path_factory.mktemp("suggested") / "project").write(SHOP)
    file = project.root / "test_shop.py"
    file.write_bytes(before := file.read_bytes().replace(b"\n", b"\r\n"))
    misses = project.run("mutate", *OPTIONS, expect=1).mutants
    return project, before, misses, project.run("suggest", "--apply", expect=0).output


def test_plain_pytest_passes_and_fails_with_each_diff_that_can_show(applied, project):
    project.write(files_of(applied[0].root))
    assert plain_pytest(project).returncode == 0
    noticed = {}
    for miss in applied[2]:
        project.patch(miss["diff"])
        noticed[miss["function"]] = plain_pytest(project).returncode == 1
        project.patch(miss["diff"], reverse=True)
    assert noticed == {
        "Basket.items": True,
        "hours": True,
        "stamp": True,
        "label": True,
        "rule": False,
    }
    assert "No test for 1 miss: no variant of its nearest tests shows it." in applied[3]


def test_existing_lines_stay_and_new_ones_are_public_and_plain(applied):
    project, before, _, _ = applied
    lines = (project.root / "test_shop.py").read_bytes().splitlines(keepends=True)
    remaining = iter(lines)
    assert all(line in remaining for line in before.splitlines(keepends=True))
    assert all(line.endswith(b"\r\n") for line in lines)
    added = b"".join(line for line in lines if line not in before).decode()
    assert added.count("def test_") == added.count("assert ") == 4
    assert "mregtest" not in added and "._" not in added
    assert "def test_hours_out_of_bounds():" in added
    assert "def test_stamp_honours_source_date_epoch(self):" in added


def test_a_second_run_adds_no_test_twice(applied):
    before = files_of(applied[0].root)
    assert "0 tests for 0 of 1 miss" in applied[0].run("suggest", "--apply", expect=0).output
    assert files_of(applied[0].root) == before


def test_an_id_must_be_of_a_miss_in_the_present_code(applied, project):
    project.write(files_of(applied[0].root))
    assert "mregtest mutate" in project.run("suggest", expect=2).output
    mutants = project.run("mutate", *OPTIONS).mutants
    ids = {mutant["function"]: mutant["id"] for mutant in mutants}
    assert "is flagged" in project.run("suggest", ids["hours"], expect=2).output
    project.edit("shop.py", "max(width, 0)", "width")
    assert "has changed since" in project.run("suggest", expect=2).output


def test_a_variant_that_is_unstable_is_a_bug_and_no_secret_is_written(project):
    code = """
        import os

        def first(names):
            return next(iter(set(names))), min(len(names), 99)

        def header(width):
            return os.environ["API_TOKEN"] + "-" * min(width, 9)
        """
    tests = """
        import names

        def test_first():
            assert names.first(["ada"]) == ("ada", 1)

        def test_header():
            assert names.header(1)
        """
    env = {"API_TOKEN": "k3Jx9vQ2mPz7Lw4t"}
    project.write({"pytest.ini": "", "names.py": code, "test_names.py": tests})
    project.run("mutate", "--operators", "drop-clamp", "--runs", 2, expect=1, env=env)
    output = project.run("suggest", "--apply", expect=1, env=env).output
    assert "A real bug" in output
    assert "`mregtest explain test_names.py::test_first_" in output
    assert (project.root / "test_names.py").read_text(encoding="utf-8").count("def test_") == 2


@pytest.mark.thorough
def test_a_lock_gets_a_test_with_two_threads_which_the_gate_must_guard(project):
    code = """
        import threading

        class Meter:
            def __init__(self):
                self.total, self._lock = 0, threading.Lock()

            def count(self):
                with self._lock:
                    seen = self.total
                    self.total = seen + 1
        """
    test = "import meter\n\ndef test_count():\n    one = meter.Meter()\n    one.count()\n"
    project.write({"pytest.ini": "", "meter.py": code, "test_meter.py": test})
    project.run("mutate", "--operators", "drop-lock", expect=1)
    assert "run `mregtest gate update`" in project.run("suggest", "--apply", expect=0).output
    assert plain_pytest(project).returncode == 0
    assert project.run("gate", "update", "--operators", "drop-lock", expect=0).mutants[0]["guard"]
