"""The stability check on pytest suites."""

import subprocess
import sys

from support import environment

QUICK = ("--runs", 2)

TAGS = "def tags(text):\n    return list(set(text))\n"
ORDER = {
    "tags/__init__.py": TAGS,
    "test_tags.py": """
        import pytest
        from tags import tags

        def test_passes_whatever_the_order():
            assert len(tags("abcdefgh")) == 8

        def test_one():
            assert tags("a") == ["a"]

        @pytest.mark.skip
        def test_skipped():
            assert not tags("")
        """,
}
# Each of these tests is run twice in one process, and must not see its own first run.
REPEATED = {
    "pytest.ini": "[pytest]\nlog_cli = true\nlog_cli_level = INFO\n",
    "sums/__init__.py": """
        import functools, logging

        @functools.lru_cache(maxsize=8)
        def square(n):
            return n * n

        def take(items):
            logging.warning("taking")
            return items.pop()
        """,
    "test_sums.py": """
        import pytest
        from sums import square, take

        def test_cached():
            assert square(3) == 9 and square.cache_info().currsize == 1

        @pytest.mark.parametrize("items", [[1, 2]])
        def test_changes_its_parameter(items):
            assert take(items) == 2

        def test_names_its_folder(tmp_path):
            assert take([(tmp_path.name, tmp_path / "file")])

        class TestInstance:
            def test_is_new(self):
                assert not vars(self)
                self.used = True
        """,
}
LONG_TRACE = {
    "shop/__init__.py": "def same(x):\n    return x\ndef each(xs):\n    yield from xs\n",
    "test_shop.py": """
        import shop

        def test_long():
            assert all(shop.same(n) == n for n in range(6000))
            assert list(shop.each("ab")) == ["a", "b"]

        def test_after_the_long_one():
            shop.same(hash("a"))
        """,
}


def test_unchanged_tests_show_what_no_assertion_sees_and_nothing_else(project):
    project.write({**ORDER, **REPEATED, **LONG_TRACE})
    found = project.run("replay", *QUICK, expect=1).scenarios
    assert {name: (entry["verdict"], entry["causes"]) for name, entry in found.items()} == {
        "test_passes_whatever_the_order": ("unstable", ["hash-order"]),
        "test_one": ("stable", []),
        "test_skipped": ("skipped", []),
        "test_cached": ("stable", []),
        "test_changes_its_parameter[items0]": ("stable", []),
        "test_names_its_folder": ("stable", []),
        "test_is_new": ("stable", []),
        "test_long": ("stable", []),
        "test_after_the_long_one": ("unstable", ["hash-order"]),
    }
    assert found["test_long"]["reason"] is None


def test_a_pinned_path_is_the_same_for_tests_that_run_side_by_side(project):
    test = "import zlib\ndef test_it(tmp_path):\n    print(zlib.crc32(bytes(tmp_path)))\n"
    project.write({"test_it.py": test})
    options = (*QUICK, "--jobs", 2, "--pin", "state")
    project.run("replay", *options, "--pin", "path", expect=0)


def test_a_marked_test_is_replayed_under_plain_pytest(project):
    marked = """
        import pytest
        from tags import tags

        @pytest.mark.mregtest(runs=2, seed=4)
        def test_steady(mregtest_run):
            assert mregtest_run.seed == 4
            mregtest_run.emit("roll", n=mregtest_run.rng.random())

        @pytest.mark.mregtest(runs=2)
        def test_unsteady():
            assert tags("abcdefgh")

        def test_unmarked(mregtest_run):
            assert mregtest_run.seed == 0
        """
    project.write({"tags/__init__.py": TAGS, "test_tags.py": marked, "pytest.ini": ""})
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "mregtest._pytest_plugin", "--strict-markers"],
        cwd=project.root,
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert "1 failed, 2 passed" in done.stdout, done.stdout
    assert "FAILED test_tags.py::test_unsteady" in done.stdout
    assert "hash-order" in done.stdout


def test_the_plugin_loads_nothing_heavy_where_it_is_unused():
    code = "import sys, mregtest._pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"libcst", "rich", "click", "blake3", "mregtest.replay"}.intersection(loaded)
