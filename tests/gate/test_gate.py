"""`gate update` chooses a gate, and `gate check` goes red when a guarded diff lands."""

import shlex
import shutil
import subprocess

import pytest

from support import REPOSITORY, Project

OPTIONS = ("--runs", 2, "--operators", "drop-sort,drop-clamp")


@pytest.fixture(scope="module")
def updated(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gated") / "project").copy("tests/projects/gated")
    return project, project.run("gate", "update", *OPTIONS, expect=1)


@pytest.fixture
def gated(updated, project):
    """The project with its lock, in another folder."""
    shutil.copytree(updated[0].root, project.root, dirs_exist_ok=True)
    return project


def apply(project, mutant):
    subprocess.run(["patch", "-sp1"], cwd=project.root, input=mutant["diff"].encode(), check=True)


def failing(result):
    return {name: one for name, one in result.scenarios.items() if one["verdict"] != "stable"}


def test_each_mutant_gets_the_first_guard_that_catches_it(updated):
    result = updated[1]
    assert {mutant["function"]: mutant["guard"] for mutant in result.mutants} == {
        "asserted": "tests",
        "unique": "worlds",
        "hours": "hash",
        "unused": None,
        "Till.__init__": "hash",
        "remember": "hash",
    }
    assert "1 caught by your tests today, 4 added by the gate, 1 still missed" in result.output


def test_the_lock_is_the_stored_sample(updated):
    """It has the short trace of `hours`, no hash for `unique`, and no path of this machine."""
    sample = (REPOSITORY / "tests/samples/gate/gate-3.lock").read_text(encoding="utf-8")
    assert (updated[0].root / "replays/gate.lock").read_text(encoding="utf-8") == sample


def test_each_guarded_diff_fails_its_entry(updated, gated):
    for mutant in updated[1].mutants:
        apply(gated, mutant)
    found = failing(gated.run("gate", "check", expect=1))
    assert {name: entry["guards"] for name, entry in found.items()} == {
        "test_hours": ["drop-clamp in hours"],
        "test_recall": ["drop-sort in remember"],
        "test_till": ["drop-sort in Till.__init__"],
        "test_unique": ["drop-sort in unique"],
    }
    hours = found["test_hours"]
    assert (hours["divergence"]["expected"], hours["divergence"]["actual"]) == ("40", "50")
    assert list(failing(gated.run(*shlex.split(hours["reproduce"])[1:], expect=1))) == [
        "test_hours"
    ]


def test_a_deliberate_change_is_accepted_and_a_private_name_is_none(gated):
    gated.edit("shop.py", "_prices", "_sorted_prices")
    gated.edit("shop.py", "40", "41")
    changed = failing(gated.run("gate", "check", expect=1))
    assert {name: one["accept"] for name, one in changed.items()} == {
        "test_hours": "mregtest gate accept"
    }
    assert "Stored 1 new hash" in gated.run("gate", "accept", expect=0).output
    assert '"0 return.hours" = 41' in (gated.root / "replays/gate.lock").read_text(encoding="utf-8")


def test_a_lock_of_format_one_still_guards_and_accept_rewrites_it(gated):
    lock = gated.root / "replays/gate.lock"
    current = lock.read_bytes()
    shutil.copy(REPOSITORY / "tests/samples/gate/gate-1.lock", lock)
    gated.edit("shop.py", "min(asked, 40)", "(asked)  # No limit.")
    assert list(failing(gated.run("gate", "check", expect=1))) == ["test_hours"]
    gated.edit("shop.py", "(asked)  # No limit.", "min(asked, 40)")
    gated.run("gate", "accept", expect=0)
    assert lock.read_bytes() == current.replace(b"trace_format = 3\n", b"")


def test_a_hash_that_depends_on_the_world_is_not_accepted(gated):
    before = (gated.root / "replays/gate.lock").read_bytes()
    gated.edit("shop.py", "min(asked, 40)", "__import__('time').time()")
    assert failing(gated.run("gate", "accept", expect=1))["test_hours"]["verdict"] == "unstable"
    assert (gated.root / "replays/gate.lock").read_bytes() == before


def test_an_entry_whose_test_is_gone_or_skipped_fails(gated):
    gated.edit("test_shop.py", "def test_hours()", "def test_renamed()")
    gated.edit(
        "test_shop.py", "def test_till():", "def test_till():\n    __import__('pytest').skip()"
    )
    found = failing(gated.run("gate", "check", expect=1))
    assert "gone" in found.pop("test_hours")["reason"]
    assert "skipped" in found.pop("test_till")["reason"]
    assert not found


def test_an_audit_checks_the_lock_and_names_what_it_leaves_out(gated):
    gated.edit("shop.py", "40", "41")
    result = gated.run("audit", "--runs", 1, "--operators", "drop-clamp", expect=1)
    assert "the gate does not hold" in result.scenarios["test_hours"]["reason"]
    assert result.report["gate"]["unguarded"] == [result.mutants[0]["id"]]
    assert "The gate leaves out 1" in result.output


def test_with_no_lock_the_check_says_what_to_run(project):
    project.write({"pytest.ini": ""})
    assert "mregtest gate update" in project.run("gate", "check", expect=2).output


@pytest.mark.thorough
def test_an_update_of_some_files_keeps_the_rest_of_the_lock(gated):
    more = "def first(names):\n    return sorted(names)[0]\n"
    gated.write({"more.py": more, "test_more.py": "import more\ndef test_it(): more.first('ba')"})
    gated.run("gate", "update", "more.py", *OPTIONS, expect=0)
    assert {"test_it", "test_hours"} <= gated.run("gate", "check", expect=0).scenarios.keys()


@pytest.mark.thorough
@pytest.mark.parametrize("example", ["link", "kernel"])
def test_declared_scenarios_make_a_gate_too(project, example):
    result = project.copy(f"examples/{example}").run("gate", "update", "--runs", 3, expect=0)
    assert {mutant["guard"] for mutant in result.mutants} <= {"worlds", "hash"}
    project.run("gate", "check", expect=0)
    apply(project, result.mutants[0])
    project.run("gate", "check", expect=1)
