"""Each way to install mregtest gives a `mutate` that works in a new environment.

These build from the last commit and download dependencies, so they run only when named.
"""

import json
import os
import re
import subprocess
import sys

import pytest

from support import REPOSITORY, environment

# The checkout must not be importable by any way but the installation.
VARIABLES = {name: value for name, value in environment().items() if name != "PYTHONPATH"}


def run(*command, cwd, **variables):
    variables = VARIABLES | variables
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_environment(folder, requirement, **variables):
    """The folder of its programs."""
    run(sys.executable, "-m", "venv", folder, cwd=folder.parent)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", "-m", "pip", "install", requirement, cwd=folder, **variables)
    return programs


def check_mutate(programs, project, *, is_compiled=sys.platform == "linux"):
    root = project.copy("examples/link").root
    run(programs / "mregtest", "mutate", "--json", "run.json", "--html", "run.html", cwd=root)
    mutants = json.loads((root / "run.json").read_bytes())["mutants"]
    assert {mutant["verdict"] for mutant in mutants} == {"flagged"}
    # The page is made from files that are not Python, which a build can leave out.
    assert mutants[0]["id"] in (root / "run.html").read_text(encoding="utf-8")
    if os.name == "posix":
        date = [programs / "mregtest", "replay", "--runs", "2", "--json", "date.json", "--"]
        subprocess.run([*date, "date", "+%s"], cwd=root, env=VARIABLES, capture_output=True)
        (entry,) = json.loads((root / "date.json").read_bytes())["scenarios"]
        assert "clock" in entry["causes" if is_compiled else "unvaried"]


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", REPOSITORY, "clone", cwd=tmp_path)
    return tmp_path / "clone"


def test_a_wheel_built_from_the_sdist(tmp_path, clone, project):
    builder = new_environment(tmp_path / "builder", "build")
    # With neither --sdist nor --wheel, build makes the sdist and then the wheel from it.
    run(builder / "python", "-m", "build", cwd=clone)
    (wheel,) = clone.glob("dist/*.whl")
    check_mutate(new_environment(tmp_path / "user", wheel), project)


def test_with_no_compiler(tmp_path, clone, project):
    programs = new_environment(tmp_path / "user", clone, CC="no-such-compiler")
    check_mutate(programs, project, is_compiled=False)


def test_pip_install_from_git(tmp_path, project):
    check_mutate(new_environment(tmp_path / "user", f"git+{REPOSITORY.as_uri()}"), project)


@pytest.mark.skipif(os.name == "nt", reason="the README's commands are for a POSIX shell")
def test_the_first_command_of_the_readme_in_a_fresh_clone(clone):
    command = re.search(r"```sh\n(.*)\n```", (clone / "README.md").read_text(encoding="utf-8"))[1]
    assert "Score 100%" in run("sh", "-c", command, cwd=clone)
