"""Runs mutmut and mregtest side by side with two workers, and prints Markdown tables.

It needs mutmut, pytest-cov and psutil beside mregtest, and an idle machine.
"""

import argparse
import ast
import json
import os
import platform
import sys
import sysconfig
import tempfile
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import geometric_mean

from measuring import JOBS, against, measure, measure_mutate, print_table, usual
from subjects import FOLDER, SUBJECTS, Subject

MUTMUT_VERSION = "3.10.0"
CLASSIC = ["--operators", "classic", "--oracle", "assertions", "--runs", "1"]
AFTER_IMPORT = ["--plugin", Path(__file__).resolve().parent / "plugins/after_import.py"]
DEFAULT_SUBJECTS = ["inflection", "semver", "cachetools"]
MUCH_RUNS_AT_IMPORT = {"inflection"}
WITHOUT_DETERMINISM_MUTANTS = {"inflection"}
# Not checked, no tests, no tests, skipped, and caught by a type checker.
NOT_RUN_BY_MUTMUT = (None, 5, 33, 34, 37)

TOO_SHORT_TO_SAMPLE = 2  # Seconds.

LABELS = {
    "mutmut": "mutmut",
    "mutmut again": "mutmut, unchanged",
    "classic": "mregtest, classic",
    "functions": "mregtest, classic, without import time",
    "classic again": "mregtest, classic, unchanged",
    "classic edited": "mregtest, classic, one function edited",
    "plain": "mregtest, plain",
    "plain again": "mregtest, plain, unchanged",
}


def run_mutmut(subject, fresh_copy):
    root = fresh_copy()
    with (root / "pyproject.toml").open("a", encoding="utf-8") as config:
        config.write(subject.mutmut_config)
    command = [Path(sysconfig.get_path("scripts"), "mutmut"), "run", "--max-children", JOBS]
    cost = measure(command, root)
    codes = [
        code
        for meta in (root / "mutants").rglob("*.meta")
        for code in json.loads(meta.read_bytes())["exit_code_by_key"].values()
    ]
    ran = sum(code not in NOT_RUN_BY_MUTMUT for code in codes)
    if not ran:
        sys.exit(f"mutmut ran no mutant of {subject}, so there is nothing to compare with.")
    yield "mutmut", {**asdict(cost), "mutants": len(codes), "run": ran}
    again = asdict(usual(lambda: measure(command, root)))
    yield "mutmut again", {**again, "mutants": len(codes), "run": None}


def run_mregtest(subject, fresh_copy):
    def figures(cost, report):
        judged = sum(mutant["verdict"] != "ignored" for mutant in report["mutants"])
        return {**asdict(cost), "mutants": judged, "run": report["work"]["run"]}

    root = fresh_copy()
    cost, report = measure_mutate(root, *CLASSIC)
    yield "classic", figures(cost, report)
    yield "classic again", figures(*measure_mutate(root, *CLASSIC))
    edit_one_function(root, report["mutants"])
    yield "classic edited", figures(*measure_mutate(root, *CLASSIC))
    yield "functions", figures(*measure_mutate(fresh_copy(), *CLASSIC, *AFTER_IMPORT))
    if subject.name not in WITHOUT_DETERMINISM_MUTANTS:
        root = fresh_copy()
        yield "plain", figures(*measure_mutate(root))
        yield "plain again", figures(*measure_mutate(root))


def edit_one_function(root, mutants):
    """Adds a statement that does nothing to the middle function of the most mutated file."""
    paths = [mutant["path"] for mutant in mutants]
    path = root / max(dict.fromkeys(paths), key=paths.count)
    lines = path.read_bytes().splitlines(keepends=True)
    endings = [
        last
        for node in ast.walk(ast.parse(b"".join(lines)))
        if isinstance(node, ast.FunctionDef) and isinstance(last := node.body[-1], ast.Return)
        if lines[last.lineno - 1].lstrip().startswith(b"return")
    ]
    chosen = sorted(endings, key=lambda node: node.lineno)[len(endings) // 2]
    lines.insert(chosen.lineno - 1, lines[chosen.lineno - 1][: chosen.col_offset] + b"pass\n")
    path.write_bytes(b"".join(lines))


def figures_of(tool, subject, folder, *, reuse):
    """Each run's figures are stored as soon as they are known."""
    file = folder / f"{subject.name}.{tool}.json"
    stored = json.loads(file.read_bytes()) if reuse and file.exists() else {}
    if stored.get("finished"):
        return stored["runs"]
    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        runner = run_mutmut if tool == "mutmut" else run_mregtest
        for name, figures in runner(
            subject, lambda: subject.copy(folder, Path(tempfile.mkdtemp(dir=scratch)))
        ):
            runs[name] = figures
            file.write_text(json.dumps({"runs": runs}, indent=1))
            print(f"{subject}: {LABELS[name]} took {figures['wall']:.1f} s", file=sys.stderr)
    file.write_text(json.dumps({"runs": runs, "finished": True}, indent=1))
    return runs


def print_costs(results):
    rows = [
        [
            subject,
            label,
            run["mutants"],
            "" if run["run"] is None else run["run"],
            f"{run['cpu']:.1f} s",
            f"{run['wall']:.2f} s",
            f"{run['pss']:.0f} MB" if run["wall"] > TOO_SHORT_TO_SAMPLE else "",
            f"{rate(run):.1f}" if name in ("mutmut", "classic", "functions") else "",
        ]
        for subject, runs in results.items()
        for name, label in LABELS.items()
        if (run := runs.get(name))
    ]
    header = ["Subject", "Run", "Mutants", "Of them run", "CPU", "Wall", "Peak PSS"]
    print_table([*header, "Run per CPU-second"], rows)


def rate(run):
    return run["run"] / run["cpu"]


def print_ratios(results):
    rows, speedups = [], []
    for subject, runs in results.items():
        every, inside = (
            rate(runs[tool]) / rate(runs["mutmut"]) for tool in ("classic", "functions")
        )
        speedups.append(inside if subject.name in MUCH_RUNS_AT_IMPORT else every)
        speed = f"{every:.1f}x ({inside:.1f}x without import time)"
        plain = ["", ""]
        if "plain" in runs:
            share, memory = runs["plain"]["wall"] / runs["mutmut"]["wall"], runs["plain"]["pss"]
            plain = [
                against(f"{share:.0%}", "under 25%", met=share < 0.25),
                against(f"{memory:.0f} MB", "under 500", met=memory < 500),
            ]
        rerun = f"{runs['classic again']['cpu'] / runs['classic']['cpu']:.0%}"
        edited = f"{runs['classic edited']['run']} of {runs['classic']['run']}"
        rows.append([subject, speed, *plain, rerun, edited])
    mean = geometric_mean(speedups)
    rows.append(["geometric mean", against(f"{mean:.1f}x", "5x", met=mean >= 5), *[""] * 4])
    header = ["Subject", "Mutants per CPU-second", "Plain run's wall time", "Plain run's peak PSS"]
    print_table(
        [*header, "Unchanged rerun's share of the CPU", "Judged afresh after an edit"], rows
    )


def subject_named(name):
    if name in SUBJECTS:
        return SUBJECTS[name]
    if (path := Path(name).resolve()).is_dir():
        return Subject(path.name, local=path)
    raise argparse.ArgumentTypeError(f"give a project's folder, or one of {', '.join(SUBJECTS)}")


def check_peer():
    try:
        found = version("mutmut")
    except PackageNotFoundError:
        found = None
    if found != MUTMUT_VERSION:
        sys.exit(f"Install the peer first: pip install mutmut=={MUTMUT_VERSION} pytest-cov")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", type=subject_named, metavar="SUBJECT")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="for downloads and figures")
    parser.add_argument("--reuse-peer", action="store_true", help="use mutmut's stored figures")
    options = parser.parse_args()
    check_peer()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    results = {
        subject: figures_of("mutmut", subject, folder, reuse=options.reuse_peer)
        | figures_of("mregtest", subject, folder, reuse=False)
        for subject in options.subjects or map(subject_named, DEFAULT_SUBJECTS)
    }
    print(
        f"mregtest {version('mregtest')} and mutmut {MUTMUT_VERSION}, {JOBS} workers each, on "
        f"Python {platform.python_version()} with {len(os.sched_getaffinity(0))} cores."
        + " mutmut's figures may be from an earlier run."
        * options.reuse_peer,
        end="\n\n",
    )
    print_costs(results)
    print_ratios(results)


if __name__ == "__main__":
    main()
