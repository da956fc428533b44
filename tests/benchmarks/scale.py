"""Measures mregtest on a tiny scenario, on a large package, and at ten times the work."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measuring import against, measure, measure_mutate, print_table, usual
from subjects import FOLDER, NETWORKX

from mregtest.project.layout import select_sources

JINJA2_BUG = next(Path(__file__).resolve().parents[1].glob("real/bugs/jinja2*"))
PARSE = """
import pathlib, sys, libcst
for name in sys.argv[1:]:
    libcst.parse_module(pathlib.Path(name).read_bytes())
"""


def listing(options, scratch):
    root = NETWORKX.copy(options.folder, scratch)
    files = select_sources(root, root, ["networkx"])[1]
    parsing = measure([sys.executable, "-P", "-c", PARSE, *files], root)
    cost, report = measure_mutate(root, "networkx", "--list")
    ratio = cost.cpu / parsing.cpu
    row = [
        NETWORKX,
        len(files),
        len(report["mutants"]),
        f"{parsing.cpu:.1f} s",
        f"{cost.cpu:.1f} s",
    ]
    print_table(
        ["Subject", "Files", "Mutants", "CPU of `parse_module`", "CPU of `--list`", "Ratio"],
        [[*row, against(f"{ratio:.1f}x", "at most 4x", met=ratio <= 4)]],
    )


def subpackage(options, scratch):
    root = NETWORKX.copy(options.folder, scratch)
    folder = options.subpackage.replace(".", "/")
    cost, report = measure_mutate(root, folder, "--scenario", f"{folder}/tests")
    verdicts = Counter(mutant["verdict"] for mutant in report["mutants"])
    row = [
        options.subpackage,
        len(report["scenarios"]),
        ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        *(f"{seconds:.1f} s" for seconds in (cost.cpu, cost.wall)),
        *(f"{megabytes:.0f} MB" for megabytes in (cost.pss, cost.controller)),
    ]
    print_table(["Subpackage", "Tests", "Mutants", "CPU", "Wall", "Peak PSS", "Controller"], [row])


def _functions(count):
    return "".join(f"def order_{n}(items):\n    return sorted(items)\n\n\n" for n in range(count))


def with_mutants(count):
    """Modules of twenty functions, each function with one mutant and one test."""
    files = {"grown/__init__.py": ""}
    for module, first in enumerate(range(0, count, 20)):
        size = min(20, count - first)
        files[f"grown/part_{module}.py"] = _functions(size)
        files[f"test_part_{module}.py"] = f"from grown import part_{module} as part\n" + "".join(
            f"def test_{n}():\n    assert part.order_{n}([2, 1]) == [1, 2]\n" for n in range(size)
        )
    return files


def with_tests(count):
    """The one mutant survives, so it has to face every test."""
    return {
        "grown/__init__.py": (
            "def _add(items):\n    return sum(items)\n"
            "def total(items):\n    return _add(sorted(items))\n"
        ),
        "test_grown.py": (
            "import grown, pytest\n"
            f"@pytest.mark.parametrize('n', range({count}))\n"
            "def test_total(n):\n    assert grown.total([n + 1, n]) == 2 * n + 1\n"
        ),
    }


def with_events(count):
    """The one mutant shows in the last event."""
    return {
        "grown/__init__.py": _functions(1),
        "pyproject.toml": "[tool.mregtest]\nscenarios = ['scenarios.py']\n",
        "scenarios.py": (
            "import grown, mregtest\n"
            "@mregtest.scenario()\n"
            "def events(run):\n"
            f"    for n in range({count}):\n"
            "        run.emit('step', n=n, value=run.rng.random())\n"
            "    return grown.order_0([2, 1])\n"
        ),
    }


GROWING = {
    "mutants": (with_mutants, 40),
    "tests": (with_tests, 300),
    "events": (with_events, 20_000),
}


def _cost_of(files, root):
    for name, text in {"pyproject.toml": "", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return measure_mutate(root, "grown", "--operators", "drop-sort", "--runs", "2")[0]


def growth(options, scratch):
    rows = []
    for what, (project, base) in GROWING.items():
        size = max(1, round(base * options.size))
        small, large = (_cost_of(project(n), scratch / f"{what}-{n}") for n in (size, 10 * size))
        ratio, memory = large.cpu / small.cpu, large.controller
        rows.append(
            [
                f"{size:,} to {10 * size:,} {what}",
                f"{small.wall:.1f} to {large.wall:.1f} s",
                f"{small.cpu:.1f} to {large.cpu:.1f} s",
                against(f"{ratio:.1f}x", "at most 10x", met=ratio <= 10),
                against(f"{small.controller:.0f} to {memory:.0f} MB", "300", met=memory < 300),
            ]
        )
    print_table(["Growth", "Wall", "CPU", "CPU ratio", "Controller's peak"], rows)


def replaying(options, scratch):
    """A scenario so short that starting processes is all of its cost."""
    case = json.loads((JINJA2_BUG / "case.json").read_bytes())
    mregtest = [sys.executable, "-P", "-m", "mregtest"]
    rows = []
    for release in ("buggy", "fixed"):
        root, requirement = scratch / release, f"{case['package']}=={case[release]}"
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", root / "src"]
        subprocess.run([*install, requirement], check=True)
        shutil.copy(JINJA2_BUG / "scenario.py", root)
        plain = 10 * _usual_wall([sys.executable, "-c", "import scenario as s; s.scenario()"], root)
        replay, explain = (
            _usual_wall([*mregtest, command, "scenario.py:scenario"], root)
            for command in ("replay", "explain")
        )
        rows.append(
            [
                f"{requirement} ({release})",
                f"{plain:.2f} s",
                against(f"{replay:.2f} s", f"{plain + 1:.2f} s", met=replay <= plain + 1),
                against(f"{explain:.1f} s", "15 s", met=explain <= 15),
            ]
        )
    print_table(["Release", "Ten plain runs", "`replay`", "`explain`"], rows)


def _usual_wall(command, root):
    return usual(lambda: measure(command, root, exit_codes=(0, 1))).wall


PARTS = {"replay": replaying, "list": listing, "subpackage": subpackage, "growth": growth}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="for downloads")
    parser.add_argument("--subpackage", default="networkx.algorithms.components")
    parser.add_argument("--size", type=float, default=1, help="scales the projects of `growth`")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in [options.part] if options.part else PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](options, Path(scratch).resolve())


if __name__ == "__main__":
    main()
