"""Each command that mregtest prints is run as printed, and must do what was said of it."""

import re
import shlex
import sys

import pytest

from support import REPOSITORY

TWO_RUNS = "[tool.mregtest]\nruns = 2\n"


def run_printed(project, line, *, expect):
    program, *arguments = shlex.split(line)
    assert program == "mregtest"
    return project.run(*arguments, expect=expect)


def advice(text):
    """The last command between backticks."""
    return re.findall(r"`(mregtest [^`]+)`", " ".join(text.split()))[-1]


def assert_reproduces(project, entry):
    again = run_printed(project, entry["reproduce"], expect=1).report["scenarios"]
    assert {found["name"]: found["verdict"] for found in again}[entry["name"]] == entry["verdict"]


POLLUTED = {
    "pyproject.toml": TWO_RUNS,
    "units.py": "SETTINGS = {'unit': 'm'}\n",
    # pytest names these tests from this folder, and not from the project's root.
    "tests/pytest.ini": "",
    "tests/test_units.py": """
        import os
        import pytest
        import units

        @pytest.fixture(scope="module")
        def basket():
            return []

        def test_metres():
            assert units.SETTINGS["unit"] == "m"

        def test_feet():
            units.SETTINGS["unit"] = "ft"

        def test_fills(basket):
            basket.append(1)
            os.environ["FILLED"] = "a private value"

        def test_empty(basket):
            assert not basket

        @pytest.mark.parametrize("thing", [object()], ids=repr)
        def test_broken(thing):
            assert not thing
        """,
}


@pytest.mark.thorough
def test_a_spoiled_test_names_its_polluter_and_its_command_runs_both(project):
    result = project.write(POLLUTED).run("replay", "tests", "--runs", 2, expect=1)
    found = {name.partition("[")[0]: entry for name, entry in result.scenarios.items()}
    assert "test_feet, which leaves units.SETTINGS changed" in found["test_metres"]["reason"]
    left = "test_fills, which leaves the fixture basket, the environment variable FILLED changed"
    assert left in found["test_empty"]["reason"]
    assert "a private value" not in result.output
    assert "It is spoiled" not in found["test_broken"]["reason"]
    assert "test_fills" not in found["test_metres"]["reproduce"]
    for name in ("test_metres", "test_empty", "test_broken"):
        assert_reproduces(project, found[name])


def test_a_test_that_the_import_of_another_file_spoils_is_run_with_that_file(project):
    files = {
        "test_a.py": "import os\ndef test_clean():\n    assert 'DIRTY' not in os.environ\n",
        "test_b.py": "import os\nos.environ['DIRTY'] = '1'\ndef test_idle():\n    pass\n",
    }
    project.write({"pyproject.toml": "[tool.mregtest]\nruns = 1\n", **files})
    entry = project.run("replay", expect=1).scenarios["test_clean"]
    assert "the import of test_b.py" in entry["reason"]
    assert_reproduces(project, entry)


@pytest.mark.parametrize(
    ("target", "source"),
    [
        pytest.param(
            ["my run.py:total"], "def total():\n    return 1\n", marks=pytest.mark.thorough
        ),
        pytest.param(["--", sys.executable, "my run.py"], "print(1)\n", marks=pytest.mark.thorough),
        (["my run.py::test_it"], "def test_it():\n    print(1)\n"),
    ],
    ids=["function", "command", "test"],
)
def test_a_change_is_reproduced_and_then_recorded_as_advised(project, target, source):
    project.write({"pyproject.toml": "[tool.mregtest]\nruns = 1\n", "my run.py": source})
    project.run("record", "--seed", 3, *target, expect=0)
    project.edit("my run.py", "1", "2")
    entry = project.run("replay", "--seed", 3, *target, expect=1).scenario
    assert entry["verdict"] == "changed"
    assert_reproduces(project, entry)
    run_printed(project, advice(entry["reason"]), expect=0)
    assert run_printed(project, entry["reproduce"], expect=0).scenario["reason"] is None


@pytest.mark.thorough
def test_an_unstable_baseline_is_reproduced_and_explained_as_advised(project):
    source = "import time\ndef stamp():\n    return sorted([time.time()])\n"
    scenario = "import lib\ndef run():\n    return lib.stamp()\n"
    project.write({"pyproject.toml": TWO_RUNS, "lib.py": source, "check.py": scenario})
    result = project.run("mutate", "lib.py", "--scenario", "check.py:run", expect=3)
    assert_reproduces(project, result.scenario)
    explained = run_printed(project, advice(result.report["warnings"][-1]), expect=1)
    assert explained.scenario["sites"][0]["path"] == "lib.py"


def test_the_advice_on_mutants_leads_from_no_run_to_an_accepted_miss(project):
    project.write(
        {
            "pyproject.toml": "[tool.mregtest]\nruns = 1\n",
            "lib.py": "def unused(items):\n    return sorted(items)\n",
            "test_lib.py": "import lib\ndef test_it():\n    pass\n",
        }
    )
    first = run_printed(project, advice(project.run("show", "abc", expect=2).output), expect=1)
    (miss,) = first.mutants
    assert "sorted(items)" in project.run("show", miss["id"], expect=0).output
    page = (REPOSITORY / "src/mregtest/reports/page/source.js").read_text(encoding="utf-8")
    accept = advice(page).replace("${id}", miss["id"])
    assert "needs a reason" in run_printed(project, accept, expect=2).output
    run_printed(project, accept.replace("...", "nothing calls it"), expect=0)
    assert project.run("mutate", expect=0).verdicts == {"unused": "ignored"}
