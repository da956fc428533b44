"""Runs `mregtest mutate` on real packages with fork and with spawn.

python tests/benchmarks/spawn.py [NAME...]

It prints one table, and fails if a mutant gets two verdicts.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from first_runs import with_environment
from measuring import JOBS, against, measure, print_table
from subjects import FIRST_RUN_SUBJECTS, FOLDER, QUICK_SUBJECTS


def verdicts_and_cpu(subject, root, isolation):
    report = root.parent / "report.json"
    command = [sys.executable, "-P", "-m", "mregtest", "mutate", "--jobs", JOBS, "--json", report]
    variables = {"PYTEST_ADDOPTS": " ".join(subject.pytest_arguments)}
    options = ["--no-cache", "--isolation", isolation]
    cost = measure([*command, *options], root, exit_codes=(0, 1), variables=variables)
    mutants = json.loads(report.read_bytes())["mutants"]
    return {mutant["id"]: mutant["verdict"] for mutant in mutants}, cost.cpu


def main():
    os.environ.pop("VIRTUAL_ENV", None)  # It would be taken for the project's.
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows, do_all_agree = [], True
    for name in sys.argv[1:] or QUICK_SUBJECTS[:5]:
        subject = FIRST_RUN_SUBJECTS[name]
        with tempfile.TemporaryDirectory() as scratch:
            root = with_environment(subject, Path(scratch))
            forked, fork = verdicts_and_cpu(subject, root, "fork")
            spawned, spawn = verdicts_and_cpu(subject, root, "spawn")
        differing = [key for key in forked | spawned if forked.get(key) != spawned.get(key)]
        do_all_agree &= not differing
        times = against(f"{spawn / fork:.1f}x", "4x", met=spawn <= 4 * fork)
        same = " ".join([f"{len(forked) - len(differing)} of {len(forked)}", *differing])
        rows.append([subject, same, f"{fork:.0f} s", f"{spawn:.0f} s", times])
    print_table(["Package", "Same verdicts", "Fork", "Spawn", "Times fork"], rows)
    sys.exit(not do_all_agree)


if __name__ == "__main__":
    main()
