"""Runs `mregtest mutate` with no config on real packages, from outside their environments.

python tests/benchmarks/first_runs.py [NAME...] [--reports FOLDER]

It prints one table. A sample of the verdicts is checked with `patch` and plain pytest. The command
fails if a package gives no result, or a wrong verdict.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import JOBS, measure, print_table
from subjects import FIRST_RUN_SUBJECTS, FOLDER, environment_in

from mregtest.model.report import MISSED

MOST_SECONDS = "1800"
SAMPLE = 4
PYTEST = [".venv/bin/python", "-B", "-m", "pytest", "-pno:cacheprovider"]


def with_environment(subject, scratch):
    """A copy whose `.venv` holds the package and what its tests need."""
    root = subject.copy(FOLDER, scratch)
    uv, environment = [sys.executable, "-m", "uv", "--quiet"], root / ".venv"
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", environment, "--editable", root]
    subprocess.run([*uv, *install, "pytest", *subject.test_requirements], check=True)
    return root


def failures(root):
    """The tests that plain pytest fails in the plain world."""
    done = subprocess.run(
        [
            "timeout",
            MOST_SECONDS,
            *PYTEST,
            "-q",
            "-rfE",
            "--color=no",
            "--continue-on-collection-errors",
        ],
        cwd=root,
        env=environment_in(root) | {"PYTHONHASHSEED": "0", "TZ": "UTC"},
        capture_output=True,
        text=True,
    )
    return set(re.findall(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE))


def wrong_verdicts(root, mutants):
    """Of a sample, the misses that plain pytest catches, and the failed tests that it passes."""
    should_fail = {
        mutant["id"]: mutant["verdict"] == "flagged"
        for mutant in mutants
        if mutant["verdict"] in MISSED
        or (mutant["how"] == "assertion" and mutant["world"].endswith(":0"))
    }
    checkable = [mutant for mutant in mutants if mutant["id"] in should_fail]
    sample = random.Random(1).sample(checkable, min(SAMPLE, len(checkable)))
    before, wrong = sample and failures(root), []
    for mutant in sample:
        patch, diff = ["patch", "-sp1", "--binary"], mutant["diff"].encode()
        subprocess.run(patch, cwd=root, input=diff, check=True)
        if (failures(root) != before) != should_fail[mutant["id"]]:
            wrong.append(mutant["id"])
        subprocess.run([*patch, "--reverse"], cwd=root, input=diff, check=True)
    return wrong, len(sample)


def first_run(subject, root, report):
    """The subject's row, and whether it has a result with no wrong verdict."""
    pytest = measure(PYTEST, root, exit_codes=range(256))
    command = [sys.executable, "-P", "-m", "mregtest", "mutate", "--jobs", JOBS, "--json", report]
    report.unlink(missing_ok=True)
    output = report.with_suffix(".txt")
    cost = measure(["timeout", MOST_SECONDS, *command], root, exit_codes=range(256), output=output)
    if not report.exists():
        has_none = "no operator matches" in output.read_text()
        return [subject, "no mutants" if has_none else "no", *[""] * 5], has_none
    found = json.loads(report.read_bytes())
    score, has_result = found["summary"]["score"], found["exit_code"] in (0, 1)
    wrong, checked = wrong_verdicts(root, found["mutants"])
    return [
        subject,
        "yes" if has_result else f"exit code {found['exit_code']}",
        len(found["mutants"]),
        "" if score is None else f"{score:.0f}%",
        f"{cost.cpu:.0f} s, {cost.cpu / pytest.cpu:.0f}x",
        sum(entry["verdict"] in ("unstable", "state-leak") for entry in found["scenarios"]),
        " ".join([f"{len(wrong)} of {checked}", *wrong]),
    ], has_result and not wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FIRST_RUN_SUBJECTS))
    parser.add_argument("--reports", type=Path, default=FOLDER, help="for reports and output")
    options = parser.parse_args()
    os.environ.pop("VIRTUAL_ENV", None)  # It would be taken for the project's.
    FOLDER.mkdir(parents=True, exist_ok=True)
    results = []
    for name in options.names or FIRST_RUN_SUBJECTS:
        subject, report = FIRST_RUN_SUBJECTS[name], options.reports.resolve() / f"{name}.json"
        with tempfile.TemporaryDirectory() as scratch:
            results.append(first_run(subject, with_environment(subject, Path(scratch)), report))
        print(*results[-1][0], sep=" | ", file=sys.stderr, flush=True)
    header = [
        "Package",
        "Result",
        "Mutants",
        "Score",
        "CPU, and times pytest",
        "Tests that vary",
        "Wrong verdicts",
    ]
    print_table(header, [row for row, _ in results])
    sys.exit(not all(has_result for _, has_result in results))


if __name__ == "__main__":
    main()
