"""Formats a report in mutation-testing-report-schema, for Stryker's viewer and dashboard."""

import json
import math
from collections import defaultdict
from typing import Any

from mregtest.reports.findings import scenario_file, verdict_sentence
from mregtest.reports.schema import MutantEntry, Report

_STATUSES = {
    "flagged": "Killed",
    "timeout": "Timeout",
    "survived": "Survived",
    "inert": "Survived",
    "unreached": "NoCoverage",
    "ignored": "Ignored",
    "error": "RuntimeError",
    None: "Pending",
}
_USUAL_LOW_THRESHOLD = 60


def render(report: Report) -> str:
    by_path = defaultdict(list)
    for mutant in report["mutants"]:
        by_path[mutant["path"]].append(mutant)
    files = {}
    for path, mutants in by_path.items():
        source = report["sources"].get(path, "")
        lines = source.split("\n")
        drawn = [_mutant(mutant, lines, report["operators"]) for mutant in mutants]
        files[path] = {"language": "python", "source": source, "mutants": drawn}
    tests = defaultdict(list)
    for entry in report["scenarios"]:
        remark = f" (unvaried: {', '.join(axes)})" if (axes := entry.get("unvaried")) else ""
        test = {"id": entry["name"], "name": entry["name"] + remark}
        tests[scenario_file(entry) or ""].append(test)
    least = report["settings"]["fail_under"]
    high = 100 if least is None else math.ceil(least)
    document = {
        "schemaVersion": "2",
        "thresholds": {"high": high, "low": min(high, _USUAL_LOW_THRESHOLD)},
        "framework": {"name": "mregtest", "version": report["version"]},
        "files": files,
        "testFiles": {path: {"tests": listed} for path, listed in tests.items()},
    }
    return json.dumps(document) + "\n"


def _mutant(mutant: MutantEntry, lines: list[str], operators: dict[str, str]) -> dict[str, Any]:
    return {
        "id": mutant["id"],
        "mutatorName": mutant["operator"],
        "description": operators.get(mutant["operator"], ""),
        "replacement": mutant["replacement"],
        "location": {
            "start": _position(lines, mutant["line"], mutant["column"]),
            "end": _position(lines, mutant["end_line"], mutant["end_column"]),
        },
        "status": _STATUSES.get(mutant["verdict"], "Ignored"),
        "statusReason": verdict_sentence(mutant),
        **({"killedBy": [mutant["by"]]} if mutant["by"] else {}),
    }


def _position(lines: list[str], line: int, column: int) -> dict[str, int]:
    """Return a position with its column counted from 1, in UTF-16 units.

    The schema's readers are JavaScript, where a character beyond U+FFFF takes two columns.
    """
    before = lines[line - 1][:column] if line <= len(lines) else ""
    return {"line": line, "column": column + 1 + sum(char > "\uffff" for char in before)}
