"""Shows that a change to mregtest moves no verdict, hash or mutant id.

    python tests/benchmarks/reference.py save FOLDER [NAME...]     before the change
    python tests/benchmarks/reference.py check FOLDER [NAME...]    after it

Both run `mutate` on the test projects, the examples and three real packages. Hashes depend on the
version of Python, so the reports are kept in a folder of your own and are not committed.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from subjects import FOLDER, SUBJECTS, Subject, environment_in

REPOSITORY = Path(__file__).resolve().parents[2]
LOCAL = [
    *sorted((REPOSITORY / "tests" / "projects").iterdir()),
    *(REPOSITORY / "examples" / name for name in ("kernel", "link", "search")),
]
PROJECTS = {path.name: Subject(path.name, local=path) for path in LOCAL} | {
    name: SUBJECTS[name] for name in ("inflection", "cachetools", "simpy")
}
del PROJECTS["imported_by_pytest"]  # Its mutants' ids hold the path of the environment.

MUTANT_FIELDS = ("verdict", "how", "by", "world", "baseline_hash", "hash", "diff")
SCENARIO_FIELDS = ("verdict", "trust", "causes", "worlds")


def report_of(subject, python):
    """Run `mutate` on a fresh copy, always at the same path, and return its JSON report."""
    parent = FOLDER / "reference"
    shutil.rmtree(parent / subject.name, ignore_errors=True)
    parent.mkdir(parents=True, exist_ok=True)
    root, report = subject.copy(FOLDER, parent), parent / f"{subject.name}.json"
    report.unlink(missing_ok=True)
    variables = environment_in(root) | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": " ".join(subject.pytest_arguments),
    }
    options = ["--operators", "classic", "--runs", "2"] if subject.name == "inflection" else []
    before = files_of(root)
    command = [python, "-m", "mregtest", "mutate", "--no-cache", "--json", report, *options]
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
    if not report.exists():
        sys.exit(f"{subject}: no report.\n{done.stderr}")
    return json.loads(report.read_bytes()) | {"left_as_it_was": files_of(root) == before}


def files_of(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".mregtest" not in path.parts)
    return {path: path.read_bytes() for path in files}


def facts_of(report):
    """Return all that must not move, each under a name that says what it is."""
    facts = {name: report[name] for name in ("exit_code", "left_as_it_was")}
    for mutant in report["mutants"]:
        where = f"{mutant['id']} ({mutant['path']}:{mutant['line']})"
        facts |= {f"{field} of {where}": mutant[field] for field in MUTANT_FIELDS}
        if mutant["operator"] == "leak-address":
            del facts[f"hash of {where}"]  # It covers an address, which moves with our own code.
    for scenario in report["scenarios"]:
        # The hash of a test that varies may hold an address or a race.
        fields = SCENARIO_FIELDS + ("hashes",) * (scenario["verdict"] == "stable")
        facts |= {f"{field} of {scenario['name']}": scenario[field] for field in fields}
    return facts


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("action", choices=("save", "check"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROJECTS))
    parser.add_argument("--python", default=sys.executable, help="the one that has mregtest")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    moved = 0
    for name in arguments.names or PROJECTS:
        report, saved = report_of(PROJECTS[name], arguments.python), arguments.folder / name
        summary = f"{name}: {report['summary']['caught']} of {len(report['mutants'])} caught"
        if arguments.action == "save":
            saved.with_suffix(".json").write_text(json.dumps(report))
            print(summary, flush=True)
            continue
        old, new = facts_of(json.loads(saved.with_suffix(".json").read_bytes())), facts_of(report)
        changes = [fact for fact in old | new if old.get(fact) != new.get(fact)]
        print(f"{summary}, {len(changes)} of {len(old)} facts moved", flush=True)
        for fact in changes[:20]:
            print(f"  {fact}: {old.get(fact)!s:.80} -> {new.get(fact)!s:.80}")
        moved += len(changes)
    return int(moved > 0)


if __name__ == "__main__":
    sys.exit(main())
