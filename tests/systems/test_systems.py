"""What must work alike on every system, and what only some systems get wrong."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mregtest.worlds import native
from support import ISOLATION, MREGTEST, REPOSITORY, environment

ROSTER = "tests/systems/projects/roster"
FEW_WORLDS = ("--runs", "4")


@pytest.mark.parametrize("system", ["linux", "windows"])
def test_a_lock_holds_wherever_it_was_written(project, system):
    lock = (REPOSITORY / f"tests/samples/gate/from-{system}.lock").read_bytes()
    project.copy(ROSTER).write({"replays/gate.lock": lock})
    project.run("gate", "check", expect=0)
    project.edit(
        "roster.py", "    Path(path).write", "    people = list(people)\n    Path(path).write"
    )
    assert project.run("gate", "check", expect=0).report["gate"]["proved"] == 1
    project.edit("roster.py", "sorted(people)", "people")
    assert project.run("gate", "check", expect=1).scenarios["test_save"]["verdict"] == "changed"


@pytest.mark.skipif(sys.platform == "linux", reason="there each command has tests of its own")
def test_from_a_miss_to_a_gate_and_an_audit(project):
    project.copy(ROSTER)
    operators = ("--operators", "drop-clamp,drop-seed")
    first = project.run("mutate", *operators, *FEW_WORLDS)
    assert first.verdicts == {"shift_length": "inert", "draw": "flagged"}
    project.run("suggest", "--apply", expect=0)
    assert project.run("gate", "update", *operators, *FEW_WORLDS).report["gate"]["unguarded"] == []
    audit = project.run("audit", *operators, *FEW_WORLDS, expect=0)
    assert audit.verdicts == {"shift_length": "flagged", "draw": "flagged"}

    project.edit("roster.py", "sorted(set(people))", "list(set(people))")
    test = "tests/test_roster.py::test_names"
    assert project.run("replay", test, expect=1).scenario["causes"] == ["hash-order"]
    site = project.run("explain", test).scenario["sites"][0]
    assert (site["path"], site["line"]) == ("roster.py", 6)


def test_temporary_paths_are_spelled_alike_on_every_system(project):
    project.write(
        {
            "lib.py": "def spellings(path):\n    return [path, str(path), path.as_posix()]\n",
            "test_lib.py": """
                import lib

                def test_paths(tmp_path):
                    lib.spellings(tmp_path / "new" / "b.txt")
                """,
        }
    )
    project.run("record", "pytest", "--runs", "2", expect=0)
    (record,) = project.root.glob("replays/*.trace")
    assert record.read_text(encoding="utf-8").count('"<tmp>/new/b.txt"') == 3


def test_a_copied_file_stays_in_the_run_and_a_sleep_of_asyncio_is_virtual(project, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("mine")
    project.write(
        {
            "lib.py": "",
            "a.txt": "mine",
            "new.txt": "another",
            "test_it.py": f"""
                import asyncio
                import shutil

                def test_inside():
                    shutil.copy2("new.txt", "a.txt")

                def test_outside():
                    shutil.copy2("new.txt", {str(outside)!r})

                def test_sleep():
                    asyncio.run(asyncio.sleep(86400))
                """,
        }
    )
    found = project.run("replay", "--runs", "1", "--timeout", "60").scenarios
    verdicts = {name: entry["verdict"] for name, entry in found.items()}
    assert verdicts == {"test_inside": "stable", "test_outside": "error", "test_sleep": "stable"}
    assert (project.root / "a.txt").read_text() == outside.read_text() == "mine"


@pytest.mark.skipif(not (native.IS_BUILT and shutil.which("musl-gcc")), reason="it needs musl-gcc")
def test_a_program_on_musl_runs_and_its_axes_are_unvaried(project):
    project.write(
        {
            "lib.py": "",
            "hi.c": "int main(void) { return 7; }",
            "test_it.py": """
                import subprocess

                def test_it():
                    done = subprocess.run(["./hi"], capture_output=True)
                    assert (done.returncode, done.stderr) == (7, b"")
                """,
        }
    )
    subprocess.run(["musl-gcc", "hi.c", "-o", "hi"], cwd=project.root, check=True)
    unvaried = project.run("replay", "--runs", "2", expect=0).scenario["unvaried"]
    assert {"clock", "entropy", "dir-order"} <= set(unvaried)


@pytest.mark.skipif(
    sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64") or bool(ISOLATION),
    reason="it needs seccomp and forks",
)
def test_verdicts_hold_where_address_randomisation_cannot_be_turned_off(project):
    source = """
        def built_in():
            return id(None)

        def made():
            return id(object())

        def names(people):
            return sorted(people)

        def unused_order(people):
            return len(sorted(people))
        """
    tests = """
        import lib

        def test_built_in():
            lib.built_in()

        def test_made():
            lib.made()
            lib.unused_order("ba")

        def test_names():
            lib.names("ba")
        """
    project.write({"lib.py": source, "test_lib.py": tests})

    def run(*arguments):
        refusing = [sys.executable, Path(__file__).with_name("fixed_personality.py")]
        command = [*refusing, *MREGTEST, *arguments, "--json", project.root.parent / "run.json"]
        subprocess.run(command, cwd=project.root, env=environment(), capture_output=True)
        return json.loads(command[-1].read_bytes())

    replayed = run("replay")
    assert [entry["causes"] for entry in replayed["scenarios"]] == [["address"], ["address"], []]
    assert any("Address randomisation" in warning for warning in replayed["warnings"])
    mutants = run("mutate", "--operators", "drop-sort")["mutants"]
    assert [one["function"] for one in mutants if one["verdict"] == "flagged"] == ["names"]
