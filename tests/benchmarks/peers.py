"""Runs mregtest and other mutation testers side by side, and prints Markdown tables.

python tests/benchmarks/peers.py [SUBJECT...] [--peers NAME,...]

mregtest asks what they ask: classic operators, judged by assertions, in one world. Every mutant
that a tool ran is counted, and all of its CPU. The machine must be idle.
"""

import argparse
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from measuring import against, measure_mutate, print_table
from peer_tools import PEERS
from subjects import FOLDER, SUBJECTS, Subject

CLASSIC = ["--operators", "classic", "--oracle", "assertions", "--runs", "1"]
DEFAULT_SUBJECTS = ["inflection", "semver", "cachetools"]
GOALS = {"mutmut": 4}  # Any other peer need only be behind.


def run_mregtest(subject, root):
    cost, report = measure_mutate(root, *CLASSIC)
    return cost, report["work"]["run"]


def compare(subject, peers):
    """Print the subject's table, and return mregtest's rate as a multiple of each peer's."""
    rows, rates = [], {}
    for name, tool in {"mregtest": run_mregtest, **peers}.items():
        with tempfile.TemporaryDirectory() as scratch:
            root = subject.copy(FOLDER, Path(scratch))
            cost, mutants = tool(subject, root)
            if not mutants:
                sys.exit(f"{name} ran no mutant of {subject}, so there is nothing to compare.")
            if name == "mregtest":
                rerun = tool(subject, root)[0].cpu / cost.cpu
        rates[name] = mutants / cost.cpu
        costs = [f"{cost.cpu:.1f} s", f"{cost.wall:.1f} s", f"{cost.pss:.0f} MB"]
        rows.append([f"{name} {version(name)}", mutants, *costs, f"{rates[name]:.1f}"])
        print(subject, *rows[-1], file=sys.stderr, flush=True)
    print_table([subject, "Mutants run", "CPU", "Wall", "Peak PSS", "Per CPU-second"], rows)
    print("An unchanged rerun costs", against(f"{rerun:.0%}", "33%", met=rerun <= 1 / 3), "\n")
    return {name: rates["mregtest"] / rates[name] for name in peers}


def subject_named(name):
    if name in SUBJECTS:
        return SUBJECTS[name]
    if (path := Path(name).resolve()).is_dir():
        return Subject(path.name, local=path)
    raise argparse.ArgumentTypeError(f"give a project's folder, or one of {', '.join(SUBJECTS)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", type=subject_named, metavar="SUBJECT")
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
    options = parser.parse_args()
    peers = {name: PEERS[name] for name in options.peers.split(",") if name}
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"Python {platform.python_version()} with {len(os.sched_getaffinity(0))} cores.\n")
    subjects = options.subjects or map(subject_named, DEFAULT_SUBJECTS)
    ratios = [compare(subject, peers) for subject in subjects]
    rows = []
    for name in peers:
        mean, goal = geometric_mean(one[name] for one in ratios), GOALS.get(name, 1)
        rows.append([name, against(f"{mean:.1f}x", f"{goal}x", met=mean >= goal)])
    print_table(["Peer", "mregtest's rate beside it, as a geometric mean"], rows)


if __name__ == "__main__":
    main()
