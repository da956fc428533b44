"""What the traces of tests catch and cost on real packages.

python tests/benchmarks/traces.py [NAME...] [--before PYTHON] [--sample N] [--only-cost]

With --before, the mregtest of that interpreter is measured too. The command fails if a mutant that
keeps the meaning is caught.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import measure, print_table
from subjects import FOLDER, OUTPUT_SUBJECTS

PLUGINS = Path(__file__).parent.parent / "real" / "plugins"
RUNS = "4"
SAMPLE_FILTER = """
import mregtest

@mregtest.hookimpl
def mregtest_filter_mutant(mutant):
    if mutant["operator"] == "same-meaning" and mutant["id"] not in {ids!r}:
        return "not in the sample"
"""


def run(python, root, command, *arguments):
    report = root.parent / "report.json"
    words = [python, "-P", "-m", "mregtest", command, "--json", report, *arguments]
    variables = {"PYTEST_ADDOPTS": " ".join(OUTPUT_SUBJECTS[root.name].pytest_arguments)}
    cost = measure(words, root, exit_codes=(0, 1), variables=variables)
    return cost, json.loads(report.read_bytes())


def with_same_meaning(root, sample):
    """The options that add a sample of mutants which change no result."""
    plugin = ["--plugin", PLUGINS / "same_meaning.py"]
    _, listed = run(sys.executable, root, "mutate", *plugin, "--operators=same-meaning", "--list")
    ids = [mutant["id"] for mutant in listed["mutants"] if mutant["function"] != "<module>"]
    only = root.parent / "only_the_sample.py"
    only.write_text(SAMPLE_FILTER.format(ids=random.Random(1).sample(ids, sample)))
    return [*plugin, "--plugin", only, "--operators", "determinism,same-meaning"]


def one_pass(python, root):
    """The CPU of one traced pass, as the least of two."""
    costs = (run(python, root, "replay", "pytest", "--runs", "1", "--jobs", "1") for _ in range(2))
    return min(cost.cpu for cost, _ in costs)


def figures(python, root, *options):
    """The CPU of one traced pass, the caught mutants, and the trust in each test."""
    _, report = run(python, root, "mutate", "--no-cache", "--runs", RUNS, *options)
    caught = [one for one in report["mutants"] if one["verdict"] in ("flagged", "timeout")]
    suspect = [*caught, *(one for one in report["mutants"] if one["verdict"] == "error")]
    if wrong := [one for one in suspect if one["operator"] == "same-meaning"]:
        sys.exit(f"These change nothing, and did not survive: {json.dumps(wrong, indent=1)}")
    return (
        one_pass(python, root),
        len(caught),
        {entry["name"]: entry for entry in report["scenarios"]},
    )


def trusted(tests):
    return {name for name, entry in tests.items() if entry["trust"] == "trace"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(OUTPUT_SUBJECTS))
    parser.add_argument("--before", metavar="PYTHON")
    parser.add_argument("--sample", type=int, default=15, help="mutants that keep the meaning")
    parser.add_argument("--only-cost", action="store_true", help="run no mutant")
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows, ratios = [], []
    for name in arguments.names or OUTPUT_SUBJECTS:
        with tempfile.TemporaryDirectory() as folder:
            root = OUTPUT_SUBJECTS[name].copy(FOLDER, Path(folder))
            if arguments.only_cost:
                cpu, old_cpu = (one_pass(one, root) for one in (sys.executable, arguments.before))
                ratios.append(cpu / old_cpu)
                print(OUTPUT_SUBJECTS[name], f"{cpu:.1f} s, before {old_cpu:.1f} s", flush=True)
                continue
            options = with_same_meaning(root, arguments.sample)
            cpu, caught, tests = figures(sys.executable, root, *options)
            row = [OUTPUT_SUBJECTS[name], len(tests), len(trusted(tests)), caught, f"{cpu:.1f} s"]
            if arguments.before:
                old_cpu, old_caught, old_tests = figures(arguments.before, root)
                row += [len(trusted(old_tests)), old_caught, f"{old_cpu:.1f} s"]
                ratios.append(cpu / old_cpu)
                for lost in sorted(trusted(old_tests) - trusted(tests)):
                    print("Lost trust:", lost, tests[lost]["reason"], tests[lost]["divergence"])
            print(*row, flush=True)
            rows.append(row)
    columns = ["Trusted fully", "Caught", "One pass"]
    before = [f"{column}, before" for column in columns if arguments.before]
    print_table(["Subject", "Tests", *columns, *before], rows)
    if ratios:
        print(f"One pass costs {statistics.geometric_mean(ratios):.2f} times what it did.")


if __name__ == "__main__":
    main()
