"""Runs each of the other mutation testers on a copy of a subject, with two workers.

Each function returns what the run cost, and how many mutants it ran.
"""

import json
import sysconfig
from pathlib import Path

from measuring import JOBS, measure

# Not checked, no tests, no tests, skipped, and caught by a type checker.
NOT_RUN_BY_MUTMUT = (None, 5, 33, 34, 37)
# fermut starts pytest anew for each mutant, so a sample shows its rate.
FERMUT_SAMPLE = "0.1"


def program(name):
    return Path(sysconfig.get_path("scripts"), name)


def package_of(subject, root):
    return f"src/{subject.name}" if (root / "src").is_dir() else subject.name


def tests_in(root):
    return "tests" if (root / "tests").is_dir() else "."


def mutmut(subject, root):
    with (root / "pyproject.toml").open("a", encoding="utf-8") as config:
        config.write(subject.mutmut_config)
    cost = measure([program("mutmut"), "run", "--max-children", JOBS], root)
    codes = [
        code
        for meta in (root / "mutants").rglob("*.meta")
        for code in json.loads(meta.read_bytes())["exit_code_by_key"].values()
    ]
    return cost, sum(code not in NOT_RUN_BY_MUTMUT for code in codes)


def fermut(subject, root):
    package, tests = package_of(subject, root), ["--tests", tests_in(root)]
    coverage = measure([program("fermut"), "coverage", "--source", package, *tests], root)
    options = ["--jobs", JOBS, "--no-ty-filter", "--no-fail", "--sample", FERMUT_SAMPLE]
    files = ["--coverage", ".coverage", "--json", "report.json"]
    cost = measure([program("fermut"), "run", package, *tests, *options, *files], root)
    summary = json.loads((root / "report.json").read_bytes())["summary"]
    return cost.after(coverage), summary["killed"] + summary["survived"] + summary["timed_out"]


def irradiate(subject, root):
    options = ["--tests-dir", tests_in(root), "--workers", JOBS, "--report", "json"]
    command = [program("irradiate"), "run", package_of(subject, root), *options]
    cost = measure([*command, "-o", "report.json"], root, exit_codes=(0, 1))
    files = json.loads((root / "report.json").read_bytes())["files"].values()
    statuses = [mutant["status"] for file in files for mutant in file["mutants"]]
    return cost, sum(status in ("Killed", "Survived", "Timeout") for status in statuses)


def moonbuggy(subject, root):
    options = ["--source", package_of(subject, root), "--jobs", JOBS, "--operators", "all"]
    cost = measure([program("moonbuggy"), *options, "--quiet"], root, exit_codes=(0, 1))
    lines = (root / ".moonbuggy" / "results.jsonl").read_bytes().splitlines()
    statuses = [json.loads(line)["status"] for line in lines]
    return cost, sum(status not in ("NO_COVERAGE", "SKIPPED") for status in statuses)


PEERS = {tool.__name__: tool for tool in (mutmut, fermut, irradiate, moonbuggy)}
