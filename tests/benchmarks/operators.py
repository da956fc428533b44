"""What finding mutants costs, and how many of them only crash.

python tests/benchmarks/operators.py list
python tests/benchmarks/operators.py crashes [NAME...]
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from measuring import against, measure, measure_mutate, print_table
from subjects import FOLDER, OUTPUT_SUBJECTS, SUBJECTS, Subject

LARGE = Subject("networkx", "3.5")
PARSE = """
import json, sys, libcst
for path in json.load(open(sys.argv[1])):
    libcst.parse_module(open(path, "rb").read())
"""
CRASH = re.compile(r"\b(TypeError|NameError|UnboundLocalError|AttributeError)\b")


def listing(folder):
    root = LARGE.copy(FOLDER, folder)
    cost, report = measure_mutate(root, "networkx", "--list", "--no-cache")
    files = [path for path in (root / "networkx").rglob("*.py") if "tests" not in path.parts]
    (folder / "files.json").write_text(json.dumps(list(map(str, files))))
    parsing = measure([sys.executable, "-c", PARSE, folder / "files.json"], root)
    ratio = cost.cpu / parsing.cpu
    row = [LARGE, len(files), len(report["mutants"]), f"{cost.cpu:.1f} s", f"{parsing.cpu:.1f} s"]
    row.append(against(f"{ratio:.1f}", 4, met=ratio <= 4))
    print_table(["Subject", "Files", "Mutants", "`mutate --list`", "Parsing", "Ratio"], [row])


def crashes(folder, names):
    rows = []
    for name in names or ("cachetools", "simpy", "tinydb"):
        subject = (SUBJECTS | OUTPUT_SUBJECTS)[name]
        options = ("--oracle", "assertions", "--runs", "1", "--no-cache")
        _, report = measure_mutate(subject.copy(FOLDER, folder), *options)
        reached = [one for one in report["mutants"] if one["verdict"] != "unreached"]
        crashed = [one for one in reached if CRASH.search(json.dumps(one["divergence"]))]
        for one in crashed:
            print(one["diff"], one["divergence"])
        share = against(len(crashed), len(reached) // 10, met=len(crashed) * 10 <= len(reached))
        rows.append([subject, len(report["mutants"]), len(reached), share])
    print_table(["Subject", "Mutants", "Reached", "Crashed"], rows)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        match sys.argv[1:]:
            case ["list"]:
                listing(Path(name))
            case ["crashes", *names]:
                crashes(Path(name), names)
            case _:
                sys.exit(__doc__)
