"""The gates of real packages: each caught diff turns CI red, and the unmutated code never does.

MREGTEST_CHECKS    how often the unmutated gate is checked (default 50)
"""

import json
import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.subjects import FOLDER, GATE_SUBJECTS, environment_in
from support import MREGTEST

CHECKS = int(os.environ.get("MREGTEST_CHECKS", "50"))
PYTEST = [sys.executable, "-B", "-m", "pytest", "-xq", "-pno:cacheprovider", "-pno:randomly"]
PYTEST_SECONDS = 120


def run(root, command, **options):
    environment = environment_in(root)
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, **options)


def cpu_of(root, command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert run(root, command).returncode == 0
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.fixture(scope="module", params=GATE_SUBJECTS)
def gated(request, tmp_path_factory):
    FOLDER.mkdir(parents=True, exist_ok=True)
    subject = GATE_SUBJECTS[request.param]
    root = subject.copy(FOLDER, tmp_path_factory.mktemp(subject.name))
    report = root.parent / "report.json"
    done = run(root, [*MREGTEST, "gate", "update", "--json", report], text=True)
    assert done.returncode in (0, 1), done.stdout[-4000:] + done.stderr[-4000:]
    plain_pytest = [*PYTEST, "--no-cov", *subject.pytest_arguments]
    costs = cpu_of(root, [*MREGTEST, "gate", "check"]), cpu_of(root, plain_pytest)
    print(f"\n{subject}: {done.stdout.splitlines()[-1]}")
    print("CPU: gate check {:.1f} s, pytest {:.1f} s".format(*costs))
    return root, plain_pytest, json.loads(report.read_bytes())["mutants"]


def test_each_caught_diff_fails_plain_pytest_or_the_gate(gated, tmp_path):
    root, plain_pytest, mutants = gated

    def goes_unnoticed(mutant):
        copy = shutil.copytree(root, tmp_path / mutant["id"] / root.name)
        run(copy, ["patch", "-sp1", "--binary"], input=mutant["diff"].encode(), check=True)
        command = plain_pytest if mutant["guard"] == "tests" else [*MREGTEST, "gate", "check"]
        try:
            return run(copy, command, timeout=PYTEST_SECONDS).returncode not in (1, 2, 4)
        except subprocess.TimeoutExpired:
            return False

    caught = [mutant for mutant in mutants if mutant["verdict"] in ("flagged", "timeout")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        unnoticed = list(pool.map(goes_unnoticed, caught))
    assert caught
    assert [mutant["diff"] for mutant, bad in zip(caught, unnoticed, strict=True) if bad] == []


def test_the_unmutated_code_always_passes_under_load(gated, tmp_path):
    copy = shutil.copytree(gated[0], tmp_path / "elsewhere")
    with ThreadPoolExecutor(2 * os.cpu_count()) as pool:
        checks = pool.map(lambda _: run(copy, [*MREGTEST, "gate", "check"]), range(CHECKS))
    assert [done.stdout for done in checks if done.returncode] == []
