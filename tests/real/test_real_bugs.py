"""Bugs that public projects shipped and later fixed. Each release is installed with pip.

In a `case.json`, `buggy_lines` are those of the function at fault. One of the first three sites
must lie in them, or one of the first `among_first` where `explain` is known to do worse.
`set_aside` marks the cases that were not explained until the rules for sites were written.
"""

import json
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mregtest.worlds.axes.locale import has_foreign_locale

BUGS = Path(__file__).parent / "bugs"
CASES = sorted(path.parent.name for path in BUGS.glob("*/case.json"))
RELEASES = Path(tempfile.gettempdir(), f"mregtest-releases-{sys.implementation.cache_tag}")
MACHINE_HAS = {
    "a locale that is not English": has_foreign_locale,
    "an x86-64 processor": lambda: platform.machine() in ("x86_64", "AMD64"),
}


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
    case = json.loads((BUGS / request.param / "case.json").read_bytes())
    if "needs" in case and not MACHINE_HAS[case["needs"]]():
        pytest.skip(f"needs {case['needs']}")
    return case


def test_the_buggy_release_is_traced_to_the_function_at_fault(project, case):
    folder = installed(case, "buggy")
    env = {"PYTHONPATH": str(folder)}
    entry = project.run("explain", "scenario.py:scenario", expect=1, env=env).scenario
    first, last = case["buggy_lines"]
    ranks = [
        rank
        for rank, site in enumerate(entry["sites"], 1)
        if Path(site["path"]) == folder / case["fix_file"] and first <= site["line"] <= last
    ]
    assert ranks, entry["sites"]
    print(f"\n{case['package']} {case['buggy']}: {case['buggy_function']} is site {ranks[0]}")
    assert ranks[0] <= case.get("among_first", 3), entry["sites"]
    assert entry["causes"] == sorted([case["cause"], *case.get("other_causes", [])])
    patched = re.findall(r"^--- a(/.*?)\t?$", entry["patch"] or "", re.MULTILINE)
    expected = [folder / case["patched_file"]] if "patched_file" in case else []
    assert [*map(Path, patched)] == expected, entry["patch"]


def test_the_fixed_release_is_stable(project, case):
    env = {"PYTHONPATH": str(installed(case, "fixed"))}
    result = project.run("replay", "scenario.py:scenario", expect=0, env=env)
    assert result.scenario["verdict"] == "stable"
