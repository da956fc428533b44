"""`gate update` chooses a gate, and `gate check` goes red when a guarded diff lands."""

import shlex
import shutil
import tomllib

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


def failing(result):
    return {name: one for name, one in result.scenarios.items() if one["verdict"] != "stable"}


def test_each_mutant_gets_the_first_guard_that_catches_it(updated):
    result = updated[1]
    assert {mutant["function"]: mutant["guard"] for mutant in result.mutants} == {
        "asserted": "worlds",
        "unique": "worlds",
        "hours": "hash",
        "unused": None,
        "Till.__init__": "hash",
        "remember": "hash",
    }
    assert "0 caught by your tests today, 5 added by the gate, 1 still missed" in result.output


def test_the_lock_is_the_stored_sample(updated):
    """It pins one field of `hours`, none for `unique`, and has no path of this machine."""
    sample = (REPOSITORY / "tests/samples/gate/gate-4.lock").read_text(encoding="utf-8")
    assert (updated[0].root / "replays/gate.lock").read_text(encoding="utf-8") == sample


def test_each_guarded_diff_fails_its_entry(updated, gated):
    for mutant in updated[1].mutants:
        gated.patch(mutant["diff"])
    found = failing(gated.run("gate", "check", expect=1))
    assert {name: entry["guards"] for name, entry in found.items()} == {
        "test_asserted": ["drop-sort in asserted"],
        "test_hours": ["drop-clamp in hours"],
        "test_recall": ["drop-sort in remember"],
        "test_till": ["drop-sort in Till.__init__"],
        "test_unique": ["drop-sort in unique"],
    }
    hours = found["test_hours"]
    assert (hours["divergence"]["expected"], hours["divergence"]["actual"]) == ("40", "50")
    assert "That is what drop-clamp in hours (shop.py) does." in hours["reason"]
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
    assert "new values for 1 entry" in gated.run("gate", "accept", expect=0).output
    assert "value = 41" in (gated.root / "replays/gate.lock").read_text(encoding="utf-8")
    assert gated.run("gate", "check", expect=0).report["gate"]["proved"] == 0


def test_a_field_that_no_mutant_changes_may_change(gated):
    gated.edit(
        "shop.py", "        self._prices =", "        self.owner = 'ann'\n        self._prices ="
    )
    assert gated.run("gate", "check", expect=0).report["gate"]["proved"] == 1


@pytest.mark.parametrize("version", [1, 3])
def test_an_earlier_lock_still_guards_and_accept_rewrites_it(gated, version):
    lock = gated.root / "replays/gate.lock"
    current = tomllib.loads(lock.read_text(encoding="utf-8").replace("runs = 2", ""))["entries"]
    shutil.copy(REPOSITORY / f"tests/samples/gate/gate-{version}.lock", lock)
    gated.edit("shop.py", "min(asked, 40)", "(asked)  # No limit.")
    assert list(failing(gated.run("gate", "check", expect=1))) == ["test_hours"]
    gated.edit("shop.py", "(asked)  # No limit.", "min(asked, 40)")
    gated.run("gate", "accept", expect=0)
    del current["test_shop.py::test_asserted"]  # Those locks left its mutant to pytest.
    assert tomllib.loads(lock.read_text(encoding="utf-8"))["entries"] == current


def test_a_near_test_takes_over_from_one_that_no_longer_bites(gated):
    gated.edit("test_shop.py", "shop.hours(50)", "shop.hours(5)")
    result = gated.run("gate", "check", expect=0)
    assert "now caught by test_shop.py::test_hours_in_a_long_trace" in result.output


def test_a_weakened_test_fails_when_no_other_bites(gated):
    gated.edit("test_shop.py", "shop.till([2, 1])", "shop.till([1])")
    (entry,) = failing(gated.run("gate", "check", expect=1)).values()
    assert "drop-sort in Till.__init__" in entry["reason"]
    assert entry["accept"] == "mregtest gate update"


def test_a_regression_is_red_beside_the_edit_that_would_hide_it(gated):
    gated.edit("test_shop.py", "shop.hours(50)", "shop.hours(40)")
    gated.edit("shop.py", "min(asked, 40)", "int(asked)")
    assert list(failing(gated.run("gate", "check", expect=1))) == ["test_hours"]


PARAMETERS = {
    "pytest.ini": "",
    "limit.py": "def cap(load):\n    return min(load[0], 40)\n",
    "test_limit.py": """
        import pytest, limit

        @pytest.mark.parametrize("load", [[1], [50]])
        def test_cap(load):
            limit.cap(load)
        """,
}


def test_parameters_may_move_or_change_while_one_still_bites(project):
    project.write(PARAMETERS).run("gate", "update", *OPTIONS, expect=0)
    project.edit("test_limit.py", "[[1], [50]]", "[[50]]")
    assert (
        "now caught by test_limit.py::test_cap[load0]"
        in project.run("gate", "check", expect=0).output
    )
    project.edit("test_limit.py", "[[50]]", "[[1], [40]]")
    assert list(failing(project.run("gate", "check", expect=1))) == ["test_cap[load1]"]


def test_a_mutant_that_only_an_ignored_file_shows_gets_a_reason(project):
    project.write(PARAMETERS | {".gitignore": "load.txt\n", "load.txt": "50"})
    project.edit("test_limit.py", "cap(load)\n", "cap([int(open('load.txt').read())])\n")
    project.commit()
    result = project.run("gate", "update", *OPTIONS)
    (reason,) = result.report["gate"]["reasons"].values()
    assert "fresh clone" in reason
    assert "Commit the files that it needs" in result.output
    assert "mregtest gate update" not in result.output


def test_an_audit_shows_a_test_that_no_longer_asserts(project):
    project.write(PARAMETERS).edit(
        "test_limit.py", "limit.cap(load)", "assert limit.cap(load) < 41"
    )
    assert project.run("gate", "update", *OPTIONS, expect=0).mutants[0]["guard"] == "tests"
    project.edit("test_limit.py", "< 41", "< 99")
    assert "no test fails under drop-clamp" in project.run("audit", *OPTIONS, expect=1).output


def test_a_value_that_depends_on_the_world_is_not_accepted(gated):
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
    project.patch(result.mutants[0]["diff"])
    project.run("gate", "check", expect=1)
