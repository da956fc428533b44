"""Each way to install mregtest gives a `mutate` that works on a real package.

These build from the last commit and download dependencies, so they run only when named.
"""

import json
import re
import subprocess
import sys

import pytest

from benchmarks.subjects import FIRST_RUN_SUBJECTS, FOLDER
from support import REPOSITORY, environment

# The checkout must not be importable by any way but the installation.
VARIABLES = {name: value for name, value in environment().items() if name != "PYTHONPATH"}
NO_COMPILER = {"CC": "no-such-compiler"}


def run(*command, cwd, exit_code=0, **variables):
    variables = VARIABLES | variables
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    run("git", "clone", REPOSITORY, "clone", cwd=folder)
    run("clone/.ci/release", folder / "dist", cwd=folder)
    patterns = {"manylinux": "*manylinux_2_28*.whl", "pure": "*-any.whl", "sdist": "*.tar.gz"}
    files = {name: next(folder.glob(f"dist/{pattern}")) for name, pattern in patterns.items()}
    return files | {"git": f"git+{REPOSITORY.as_uri()}"}


@pytest.mark.parametrize(
    ("source", "variables", "has_library"),
    [
        ("manylinux", NO_COMPILER, True),
        ("pure", {}, False),
        ("sdist", {}, True),
        ("sdist", NO_COMPILER, False),
        ("git", {}, True),
        ("git", NO_COMPILER, False),
    ],
)
def test_mutate_runs_on_a_real_package(sources, tmp_path, source, variables, has_library):
    run(sys.executable, "-m", "venv", "user", cwd=tmp_path)
    install = ["user/bin/python", "-m", "pip", "install", "--no-cache-dir", sources[source]]
    run(*install, cwd=tmp_path, **variables)
    FOLDER.mkdir(exist_ok=True)
    root, mregtest = (
        FIRST_RUN_SUBJECTS["isodate"].copy(FOLDER, tmp_path),
        tmp_path / "user/bin/mregtest",
    )

    output = run(mregtest, "mutate", "--json", "run.json", "--html", "run.html", cwd=root)
    (mutant,) = json.loads((root / "run.json").read_bytes())["mutants"]
    assert mutant["verdict"] == "flagged"
    assert ("compiler" in output) != has_library
    # The page is made from files that are not Python, which a build can leave out.
    assert mutant["id"] in (root / "run.html").read_text(encoding="utf-8")

    date = [mregtest, "replay", "--runs", "2", "--json", "date.json", "--", "date", "+%s"]
    subprocess.run(date, cwd=root, env=VARIABLES, capture_output=True)
    (entry,) = json.loads((root / "date.json").read_bytes())["scenarios"]
    assert "clock" in entry["causes" if has_library else "unvaried"]

    assert "keygen" in run(mregtest, "--help", cwd=root)
    assert "extra `signing`" in run(mregtest, "keygen", "audit", cwd=root, exit_code=2)


def test_the_first_command_of_the_readme_in_a_fresh_clone(tmp_path):
    run("git", "clone", REPOSITORY, ".", cwd=tmp_path)
    readme = (tmp_path / "README.md").read_text(encoding="utf-8")
    command = re.search(r"```sh\n(.*)\n```", readme)[1]
    assert "Score 100%" in run("sh", "-c", command, cwd=tmp_path)
