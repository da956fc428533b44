"""Writes a gate at an old commit of real repositories, and checks it at the commits that follow.

Each check runs in a fresh clone. After a red one, the command that it names is run, as a
maintainer would, and the new lock goes on. All times are CPU seconds.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

MREGTEST = [sys.executable, "-m", "mregtest"]
PYTEST = [sys.executable, "-B", "-m", "pytest", "-xq", "-pno:cacheprovider"]
PYTEST_SECONDS = 300


@dataclass(frozen=True)
class Repository:
    name: str  # On GitHub.
    start: str
    tests: str
    package: str
    folder: str = "."


REPOSITORIES = {
    "flit": Repository("pypa/flit", "e889e58", "tests_core", "flit_core", "flit_core"),
    "ciw": Repository("CiwPython/Ciw", "2d61a7e", "", "ciw"),
    "installer": Repository("pypa/installer", "bf7d586", "tests", "src/installer"),
    "cacheout": Repository("dgilland/cacheout", "5d405d8", "tests", "src/cacheout"),
}


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode()


def timed(root, command, **options):
    """Return a command's exit code and CPU time, run as if `root` were installed editable."""
    path = root / "src" if (root / "src").is_dir() else root
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        command,
        cwd=root,
        env={**os.environ, "PYTHONPATH": str(path)},
        capture_output=True,
        **options,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in (0, 1) and "mregtest" in command:
        sys.exit(done.stdout.decode() + done.stderr.decode())
    return done.returncode, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class History:
    def __init__(self, repository, origin, folder):
        self.repository = repository
        self.folder = folder
        self.origin = folder / "origin"
        self.lock = None
        self.clones = 0
        git(folder, "clone", "--quiet", "--bare", origin, self.origin)

    def clone(self, commit):
        """Return the project's root in a fresh clone, with the present lock."""
        shutil.rmtree(self.folder / f"clone{self.clones}", ignore_errors=True)
        self.clones += 1
        top = self.folder / f"clone{self.clones}"
        git(self.folder, "clone", "--quiet", "--no-checkout", self.origin, top)
        git(top, "checkout", "--quiet", commit)
        root = top / self.repository.folder
        if self.lock:
            (root / "replays").mkdir()
            (root / "replays/gate.lock").write_bytes(self.lock)
        return root

    def pytest(self, root):
        try:
            return timed(root, [*PYTEST, *self.repository.tests.split()], timeout=PYTEST_SECONDS)
        except subprocess.TimeoutExpired:
            return 1, PYTEST_SECONDS

    def mregtest(self, root, *arguments, python=sys.executable):
        report = self.folder / "report.json"
        code, seconds = timed(root, [python, *MREGTEST[1:], *arguments, "--json", report])
        return code, seconds, json.loads(report.read_bytes())

    def judge(self, root, *command):
        scenario = ["--scenario", self.repository.tests] if self.repository.tests else []
        return self.mregtest(root, *command, self.repository.package, *scenario, "--no-cache")

    def follow(self, root, command):
        """Run the command that a red check has named, and keep the lock that it writes."""
        if command == "update" or self.mregtest(root, "gate", "accept")[0]:
            self.judge(root, "gate", "update")
        self.lock = (root / "replays/gate.lock").read_bytes()

    def unnoticed_diffs(self, root):
        """Return how many guarded mutants still exist, and those whose diff leaves CI green."""
        lock = tomllib.loads(self.lock.decode())
        guards = {one["id"]: None for one in lock.get("caught_by_tests", ())}
        guards |= {
            one["id"]: name for name, entry in lock["entries"].items() for one in entry["guards"]
        }
        mutants = [
            one for one in self.judge(root, "mutate", "--list")[2]["mutants"] if one["id"] in guards
        ]
        unnoticed = []
        for mutant in mutants:
            file, entry = root / mutant["path"], guards[mutant["id"]]
            original = file.read_bytes()
            subprocess.run(
                ["patch", "-sp1", "--binary"], cwd=root, input=mutant["diff"].encode(), check=True
            )
            # The whole gate is red if one entry is, and that is much quicker to check.
            is_red = entry and self.mregtest(root, "gate", "check", entry)[0]
            if not (is_red or self.pytest(root)[0] or self.mregtest(root, "gate", "check")[0]):
                unnoticed.append(mutant["id"])
            file.write_bytes(original)
        return len(mutants), unnoticed


def replay(name, history, options):
    def say(text):
        print(f"{name}: {text}", flush=True)

    root = history.clone(history.repository.start)
    plain = history.pytest(root)[1]
    mutating = history.judge(root, "mutate")[1]
    _, updating, report = history.judge(root, "gate", "update")
    history.lock = (root / "replays/gate.lock").read_bytes()
    gate, caught = report["gate"], report["summary"]["caught"]
    guarded = caught - len(gate["unguarded"])
    say(f"{gate['entries']} entries guard {guarded} of {caught} caught mutants")
    say(f"gate update {updating:.0f} s, which is {updating / mutating:.2f} times mutate")
    code, checking, _ = history.mregtest(history.clone(history.repository.start), "gate", "check")
    say(f"gate check exits with {code} in {checking:.1f} s; pytest takes {plain:.1f} s")
    if options.python:
        root = history.clone(history.repository.start)
        code = history.mregtest(root, "gate", "check", python=options.python)[0]
        say(f"on the other Python it exits with {code}")

    span = f"{history.repository.start}..HEAD"
    commits = git(
        history.origin, "rev-list", "--first-parent", "--reverse", "--abbrev-commit", span
    )
    costs, reds = [], 0
    for commit in commits.split():
        root = history.clone(commit)
        if len(costs) == options.commits or history.pytest(root)[0]:
            continue
        code, seconds, report = history.mregtest(root, "gate", "check")
        costs.append(seconds)
        failing = [entry for entry in report["scenarios"] if entry["verdict"] != "stable"]
        proved = report["gate"]["proved"]
        say(f"{commit} {'RED' if code else 'green'} in {seconds:.1f} s, {proved} proved")
        for entry in failing:
            say(f"    {entry['name']}: {entry['reason']} {entry['divergence'] or ''}")
        if code:
            reds += 1
            history.follow(root, max(entry["accept"].split()[-1] for entry in failing))
        if len(costs) in (1, options.commits // 2, options.commits) and not options.no_diffs:
            count, unnoticed = history.unnoticed_diffs(root)
            say(
                f"{commit}: {count - len(unnoticed)} of {count} diffs turn CI red {unnoticed or ''}"
            )
    say(f"{reds} of {len(costs)} checks are red; the median takes {statistics.median(costs):.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(REPOSITORIES))
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--no-diffs", action="store_true", help="apply no mutant's diff")
    parser.add_argument("--python", help="another Python that has mregtest and the test tools")
    parser.add_argument(
        "--origin", default="https://github.com/{}/{}", help="where to clone OWNER and NAME from"
    )
    options = parser.parse_args()
    for name in options.names:
        repository = REPOSITORIES[name]
        with tempfile.TemporaryDirectory() as folder:
            origin = options.origin.format(*repository.name.split("/"))
            replay(name, History(repository, origin, Path(folder)), options)


if __name__ == "__main__":
    main()
