"""Bugs that public projects shipped and later fixed. Each release is installed with pip."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

BUGS = Path(__file__).parent / "bugs"
CASES = sorted(path.parent.name for path in BUGS.glob("*/case.json"))
RELEASES = Path(tempfile.gettempdir(), f"mregtest-releases-{sys.implementation.cache_tag}")
MECHANICAL = {"hash-order", "dir-order", "locale"}


def installed(case, release):
    requirement = f"{case['package']}=={case[release]}"
    folder = RELEASES / requirement.replace("==", "-")
    if not folder.exists():
        RELEASES.mkdir(exist_ok=True)
        partial = tempfile.mkdtemp(dir=RELEASES)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", partial]
        subprocess.run([*pip, requirement, *case["extra"]], check=True)
        Path(partial).rename(folder)
    return folder.resolve()


@pytest.fixture(params=CASES)
def case(request, project):
    project.copy(BUGS / request.param)
    return json.loads((BUGS / request.param / "case.json").read_bytes())


def test_the_buggy_release_is_traced_to_the_function_at_fault(project, case):
    folder = installed(case, "buggy")
    env = {"PYTHONPATH": str(folder)}
    entry = project.run("explain", "scenario.py:scenario", expect=1, env=env).scenario
    first, last = case["buggy_lines"]
    assert entry["causes"] == [case["cause"]]
    assert any(
        Path(site["path"]) == folder / case["fix_file"] and first <= site["line"] <= last
        for site in entry["sites"]
    ), entry["sites"]
    assert bool(entry["patch"]) == (case["cause"] in MECHANICAL)
    patched = re.findall(r"^--- a(/.*?)\t?$", entry["patch"] or "", re.MULTILINE)
    assert all(path.endswith(case["fix_file"]) for path in patched), entry["patch"]


def test_the_fixed_release_is_stable(project, case):
    env = {"PYTHONPATH": str(installed(case, "fixed"))}
    result = project.run("replay", "scenario.py:scenario", expect=0, env=env)
    assert result.scenario["verdict"] == "stable"
