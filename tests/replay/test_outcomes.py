"""In the plain world, each test has the outcome that plain pytest gives it."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support import environment, not_on_windows

needs_subtests = pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest 9 added subtests")


def outcomes_under_pytest(project, env):
    results = project.root.parent / "junit.xml"
    command = [sys.executable, "-m", "pytest", f"--junit-xml={results}"]
    subprocess.run(command, cwd=project.root, env=environment(TZ="UTC", **env), capture_output=True)
    tags = {}
    for case in ElementTree.parse(results).iter("testcase"):
        tags.setdefault(case.get("name"), set()).update(child.tag for child in case)
    # The file does not tell a skipped subtest from a skipped test.
    tags["test_skipped_subtest"].discard("skipped")
    return {
        name: "error" if found & {"failure", "error"} else "skipped" if found else "stable"
        for name, found in tags.items()
    }


@not_on_windows("its project forks")
@needs_subtests
@pytest.mark.parametrize(
    "env", [{"PYTHONOPTIMIZE": "1"}, pytest.param({}, marks=pytest.mark.thorough)]
)
def test_each_outcome_is_that_of_plain_pytest(project, env):
    project.copy("tests/projects/like_pytest")
    expected = outcomes_under_pytest(project, env)
    assert list(expected.values()).count("error") == 6
    found = project.run("replay", "--runs", 1, env=env, expect=1).scenarios
    assert {name: entry["verdict"] for name, entry in found.items()} == expected
    assert "KeyError: 'in the child'" in found["test_fails_in_a_fork"]["reason"]
    assert "only its outcome is compared" in found["test_forked"]["reason"]
    assert found["test_assert"]["reason"].startswith("it fails in every world: AssertionError (")


@not_on_windows("its project forks")
@needs_subtests
def test_mutants_are_caught_under_hooks_forks_subtests_and_markers(project):
    project.copy("tests/projects/like_pytest")
    project.write({"pyproject.toml": "[tool.mregtest]\nruns = 2\n"})
    options = ["--operators", "drop-sort,drop-clamp", "--oracle", "assertions"]
    files = ["shelf.py", "typed.py", "checks.py"]
    result = project.run("mutate", *files, "--scenario", "test_passing.py", *options)
    assert len(result.verdicts) == 8
    assert set(result.verdicts.values()) == {"flagged"}, result.output
    marked, unsteady = (
        result.scenarios[name] for name in ("test_marked", "test_in_the_plain_world_only")
    )
    assert (len(marked["worlds"]), marked["pin"], marked["trust"]) == (3, ["timezone"], "trace")
    assert unsteady["trust"] == "world"
    assert "fails in world 1:1" in unsteady["reason"]


BAG = """
    class Bag:
        def __init__(self, size):
            self.size = size

        def __len__(self):
            return self.size

        def __repr__(self):
            return f"Bag({self.size})"

    def call(function):
        return function()
    """
ASSERTS = """
    import pytest
    from bag import Bag, call

    def test_truth():
        full, empty = Bag(1), Bag(0)
        assert full or empty
        assert full or empty
        assert not (empty and full)
        assert (empty or full) and len(full) and not empty

    def test_explanation():
        with pytest.raises(AssertionError):
            assert Bag(1) == Bag(2)

    @pytest.mark.parametrize("message", ["one line", "two\\nlines"])
    def test_error_passes_through_the_package(message):
        def fail():
            assert len(message) == 0, message

        with pytest.raises(AssertionError):
            call(fail)
    """


def test_rewriting_assertions_moves_no_hash(project):
    project.write({"pytest.ini": "", "bag.py": BAG, "test_bag.py": ASSERTS})
    project.run("record", "--runs", 1, env={"PYTEST_ADDOPTS": "--assert=plain"}, expect=0)
    found = project.run("replay", "--runs", 1, expect=0).scenarios
    assert len({entry["hashes"][0] for entry in found.values()}) == 4
