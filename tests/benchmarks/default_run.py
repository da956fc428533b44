"""What a default `mutate` costs, beside plain pytest and beside an earlier release.

python tests/benchmarks/default_run.py [SUBJECT...] [--before PYTHON] [--reference]

With --before, both releases try only the mutants that both make. With --reference, the command
fails unless `mutate --reference` catches the same mutants.
"""

import argparse
import ast
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from measuring import JOBS, against, measure, print_table
from subjects import DEFAULT_RUN_SUBJECTS, FOLDER, environment_in

ONLY_IDS = ["--plugin", Path(__file__).resolve().parent / "plugins" / "only_ids.py"]


class Copy:
    """A fresh copy of a subject, in a git repository of its own."""

    def __init__(self, subject, scratch):
        self.root = subject.copy(FOLDER, scratch)
        self.ids = scratch / "ids.txt"
        self.variables = {
            "PYTEST_ADDOPTS": " ".join(subject.pytest_arguments),
            "BENCHMARK_IDS": str(self.ids),
        }
        if subject.test_requirements:
            # They stay out of the environment, where their pytest plugins would slow every subject.
            packages = scratch / "site-packages"
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", packages]
            subprocess.run([*install, *subject.test_requirements], check=True)
            own = environment_in(self.root)["PYTHONPATH"]
            self.variables["PYTHONPATH"] = os.pathsep.join([own, str(packages)])
        author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
        for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Release"]):
            subprocess.run(["git", *words], cwd=self.root, check=True)

    def run(self, python, *words):
        command = [python, "-P", "-m", *words]
        return measure(command, self.root, exit_codes=(0, 1), variables=self.variables)

    def mutate(self, *options, python=sys.executable):
        report = self.root.parent / "report.json"
        words = ["mutate", "--no-cache", "--jobs", JOBS, "--json", report, *options]
        return self.run(python, "mregtest", *words), json.loads(report.read_bytes())["mutants"]

    def change_one_line(self, mutants):
        """Add a comment to the line of the middle mutant that is inside a function."""
        inside = [mutant for mutant in mutants if mutant["function"] != "<module>"]
        mutant = inside[len(inside) // 2]
        path = self.root / mutant["path"]
        lines = path.read_text(encoding="utf-8").split("\n")
        lines[mutant["line"] - 1] += "  # Changed."
        ast.parse("\n".join(lines))
        path.write_text("\n".join(lines), encoding="utf-8")


def caught(mutants):
    return {mutant["id"] for mutant in mutants if mutant["verdict"] in ("flagged", "timeout")}


def beside_earlier_release(copy, python, mutants, cpu):
    """Return the number of mutants that both releases make, and the CPU of each for those."""
    earlier = copy.mutate("--list", python=python)[1]
    ids = {mutant["id"] for mutant in earlier} & {mutant["id"] for mutant in mutants}
    copy.ids.write_text("\n".join(ids), encoding="utf-8")
    now = cpu if len(ids) == len(mutants) else copy.mutate(*ONLY_IDS)[0].cpu
    return len(ids), now, copy.mutate(*ONLY_IDS, python=python)[0].cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUBJECT", help=", ".join(DEFAULT_RUN_SUBJECTS))
    parser.add_argument("--before", metavar="PYTHON")
    parser.add_argument("--reference", action="store_true")
    options = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows, shares = [], []
    for name in options.names or DEFAULT_RUN_SUBJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            subject = DEFAULT_RUN_SUBJECTS[name]
            copy = Copy(subject, Path(scratch))
            pytest = copy.run(sys.executable, "pytest", "-p", "no:cacheprovider").cpu
            cost, mutants = copy.mutate()
            row = [subject, f"{pytest:.1f} s", len(mutants), len(caught(mutants))]
            row += [f"{cost.cpu:.1f} s", f"{cost.wall:.1f} s", f"{cost.cpu / pytest:.0f}x"]
            if options.reference and caught(copy.mutate("--reference")[1]) != caught(mutants):
                sys.exit(f"{name}: --reference catches other mutants.")
            if options.before:
                count, now, before = beside_earlier_release(copy, options.before, mutants, cost.cpu)
                shares.append(now / before)
                row.append(f"{count}: {now:.1f} s, before {before:.1f} s")
            copy.change_one_line(mutants)
            since, limit = copy.mutate("--since", "HEAD")[0].cpu, max(4 * pytest, 15)
            rows.append([*row, against(f"{since:.1f} s", f"{limit:.0f} s", met=since <= limit)])
            print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    header = ["Subject", "pytest", "Mutants", "Caught", "CPU", "Wall", "Times pytest"]
    print_table([*header, *["Shared mutants"] * bool(shares), "`--since`"], rows)
    if shares:
        share = geometric_mean(shares)
        print("Share of the earlier CPU:", against(f"{share:.0%}", "33%", met=share <= 1 / 3))


if __name__ == "__main__":
    main()
