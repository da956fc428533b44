"""Runs `mregtest suggest --apply` on real packages, and checks the tests that it adds.

python tests/benchmarks/suggestions.py [NAME...] [--set-aside]

A second `mutate` counts the misses that are then caught, and plain pytest runs the new tests ten
times. It prints one table and a few of the tests, and fails if a test ever fails.
"""

import argparse
import ast
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from first_runs import PYTEST, with_environment
from measuring import JOBS, against, measure, print_table
from subjects import FOLDER, SUGGESTION_SUBJECTS, environment_in

from mregtest.reports.schema import CAUGHT

TUNED_ON = ("cacheout", "flit_core", "tabulate", "toolz")
# These were drawn by lot from nine packages on which `suggest` had never run.
SET_ASIDE = ("feedgenerator", "isodate", "pathvalidate", "tablib")
MREGTEST = [sys.executable, "-P", "-m", "mregtest"]
REPEATS = 10
SHOWN = 5


def run(root, *arguments, output=None):
    command = [*MREGTEST, *arguments, "--jobs", JOBS]
    return measure(command, root, exit_codes=(0, 1), output=output).cpu


def mutate(root):
    """Return the CPU of `mutate`, and its mutants."""
    report = root.parent / "report.json"
    cpu = run(root, "mutate", "--no-cache", "--json", report)
    return cpu, json.loads(report.read_bytes())["mutants"]


def source_of(root, test):
    path, *_, name = test.split("::")
    text = (root / path).read_text(encoding="utf-8")
    node = next(one for one in ast.walk(ast.parse(text)) if getattr(one, "name", None) == name)
    return f"# {root.name}: {path}\n{ast.get_source_segment(text, node, padded=True)}"


def passes(root, tests):
    variables = environment_in(root) | {"PYTHONHASHSEED": "random"}
    no_coverage = ["--no-cov"] * any((root / ".venv").glob("lib/*/site-packages/pytest_cov"))
    command = [*PYTEST, *no_coverage, *tests]
    return subprocess.run(command, cwd=root, env=variables, capture_output=True).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SUGGESTION_SUBJECTS))
    parser.add_argument("--set-aside", action="store_true", help="only those never tuned on")
    options = parser.parse_args()
    os.environ.pop("VIRTUAL_ENV", None)  # It would be taken for the project's.
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows, written, counts, all_pass = [], [], [], True
    for name in options.names or (*(() if options.set_aside else TUNED_ON), *SET_ASIDE):
        with tempfile.TemporaryDirectory() as scratch:
            root = with_environment(SUGGESTION_SUBJECTS[name], Path(scratch))
            mutating, before = mutate(root)
            suggesting = run(root, "suggest", "--apply", output=(log := root.parent / "log.txt"))
            tests = re.findall(r"^\S+\.py::\S+$", log.read_text(), re.MULTILINE)
            written += [source_of(root, test) for test in tests]
            passed = sum(passes(root, tests) for _ in range(REPEATS)) if tests else REPEATS
            after = mutate(root)[1] if tests else before
        reached = (one for one in before if one["verdict"] in ("survived", "inert"))
        misses = {one["id"] for one in reached if "noise" not in one}
        caught = sum(one["id"] in misses and one["verdict"] in CAUGHT for one in after)
        counts.append((caught, len(misses)))
        all_pass &= passed == REPEATS
        ratio = suggesting / mutating
        cost = against(f"{ratio:.1f}x", "2x", met=ratio <= 2)
        rows.append(
            [name, f"{caught} of {len(misses)}", len(tests), f"{passed} of {REPEATS}", cost]
        )
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print_table(["Package", "Misses caught", "Tests", "pytest passes", "Times mutate"], rows)
    caught, misses = map(sum, zip(*counts, strict=True))
    print("Caught:", against(f"{caught} of {misses}", "2 in 5", met=5 * caught >= 2 * misses))
    print(*random.Random(1).sample(written, min(SHOWN, len(written))), sep="\n\n")
    sys.exit(not all_pass)


if __name__ == "__main__":
    main()
