"""Runs `mregtest mutate` with no config on real packages, from outside their environments.

python tests/benchmarks/first_runs.py [NAME...] [--quick] [--reports FOLDER]

It prints one table. A sample of the verdicts is checked with `patch` and plain pytest. The command
fails if a package gives no result or a wrong verdict, or loses a catch that `catches.json` lists.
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
from statistics import geometric_mean

from measuring import JOBS, against, measure, print_table
from subjects import FIRST_RUN_SUBJECTS, FOLDER, NETWORKX, QUICK_SUBJECTS, environment_in

from mregtest.reports.schema import CAUGHT, MISSED

MOST_SECONDS = "7200"
# networkx takes longer than all the others together, so it runs only when it is named.
SUBJECTS = FIRST_RUN_SUBJECTS | {NETWORKX.name: NETWORKX}
SAMPLE = 4
# The ids of the mutants that commit b9fc63e caught, which tried each miss in every world.
CATCHES = json.loads(Path(__file__).with_name("catches.json").read_bytes())
# mregtest runs every test, so pytest must too, even if the project's options hold `-x`.
PYTEST = [".venv/bin/python", "-B", "-m", "pytest", "-pno:cacheprovider", "--maxfail=0"]


def with_environment(subject, scratch):
    """A copy whose `.venv` holds the package and what its tests need."""
    root = subject.copy(FOLDER, scratch)
    uv, environment = [sys.executable, "-m", "uv", "--quiet"], root / ".venv"
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", environment, "--editable", root]
    subprocess.run([*uv, *install, "pytest", *subject.test_requirements], check=True)
    return root


def failures(root, variables):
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
        env=environment_in(root) | variables | {"PYTHONHASHSEED": "0", "TZ": "UTC"},
        capture_output=True,
        text=True,
    )
    return set(re.findall(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE))


def wrong_verdicts(root, variables, mutants, size):
    """Of a sample, the misses that plain pytest catches, and the failed tests that it passes."""
    should_fail = {
        mutant["id"]: mutant["verdict"] == "flagged"
        for mutant in mutants
        if mutant["verdict"] in MISSED
        or (mutant["how"] == "assertion" and mutant["world"].endswith(":0"))
    }
    checkable = [mutant for mutant in mutants if mutant["id"] in should_fail]
    sample = random.Random(1).sample(checkable, min(size, len(checkable)))
    before, wrong = sample and failures(root, variables), []
    for mutant in sample:
        patch, diff = ["patch", "-sp1", "--binary"], mutant["diff"].encode()
        subprocess.run(patch, cwd=root, input=diff, check=True)
        if (failures(root, variables) != before) != should_fail[mutant["id"]]:
            wrong.append(mutant["id"])
        subprocess.run([*patch, "--reverse"], cwd=root, input=diff, check=True)
    return wrong, len(sample)


def first_run(subject, root, report, sample):
    """The subject's row, whether its result is right, and its CPU as a multiple of pytest's."""
    variables = {"PYTEST_ADDOPTS": " ".join(subject.pytest_arguments)}
    pytest = measure(PYTEST, root, exit_codes=range(256), variables=variables).cpu
    command = [sys.executable, "-P", "-m", "mregtest", "mutate", "--jobs", JOBS, "--json", report]
    report.unlink(missing_ok=True)
    output = report.with_suffix(".txt")
    limited = ["timeout", MOST_SECONDS, *command]
    cost = measure(limited, root, exit_codes=range(256), variables=variables, output=output)
    if not report.exists():
        has_none = "no operator matches" in output.read_text()
        return [subject, "no mutants" if has_none else "no", *[""] * 7], has_none, None
    found = json.loads(report.read_bytes())
    has_result, mutants = found["exit_code"] in (0, 1), found["mutants"]
    wrong, checked = wrong_verdicts(root, variables, mutants, sample)
    caught = {mutant["id"] for mutant in mutants if mutant["verdict"] in CAUGHT}
    earlier = CATCHES.get(subject.name, [])
    lost, cpu = sorted(set(earlier) - caught), cost.cpu
    limit = 10 * pytest if subject is NETWORKX else 20 * pytest + 15
    row = [
        subject,
        f"{len(caught)} of {len(mutants)}" if has_result else f"exit code {found['exit_code']}",
        f"{pytest:.1f} s",
        against(f"{cpu:.0f} s", f"{limit:.0f} s", met=cpu <= limit),
        f"{cpu / pytest:.1f}x",
        f"{cost.pss:.0f} MB",
        sum(entry["verdict"] in ("unstable", "state-leak") for entry in found["scenarios"]),
        " ".join([f"{len(lost)} of {len(earlier)}", *lost]),
        " ".join([f"{len(wrong)} of {checked}", *wrong]),
    ]
    return row, has_result and not wrong and not lost, cpu / pytest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SUBJECTS))
    parser.add_argument("--quick", action="store_true", help="six small packages")
    parser.add_argument("--sample", type=int, default=SAMPLE, help="verdicts to check in each")
    parser.add_argument("--reports", type=Path, default=FOLDER, help="for reports and output")
    options = parser.parse_args()
    os.environ.pop("VIRTUAL_ENV", None)  # It would be taken for the project's.
    for folder in (FOLDER, options.reports):
        folder.mkdir(parents=True, exist_ok=True)
    results = []
    for name in options.names or (QUICK_SUBJECTS if options.quick else FIRST_RUN_SUBJECTS):
        subject, report = SUBJECTS[name], options.reports.resolve() / f"{name}.json"
        with tempfile.TemporaryDirectory() as scratch:
            root = with_environment(subject, Path(scratch))
            results.append(first_run(subject, root, report, options.sample))
        print(*results[-1][0], sep=" | ", file=sys.stderr, flush=True)
    header = ["Package", "Caught", "pytest", "CPU", "Times pytest", "Peak PSS", "Tests that vary"]
    print_table([*header, "Lost catches", "Wrong verdicts"], [row for row, _, _ in results])
    if multiples := [multiple for _, _, multiple in results if multiple]:
        mean = geometric_mean(multiples)
        print("Geometric mean:", against(f"{mean:.1f}x", "12x", met=mean <= 12))
    sys.exit(not all(is_right for _, is_right, _ in results))


if __name__ == "__main__":
    main()
