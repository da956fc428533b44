"""Formats the result of a scan, as `path:line:column` lines for editors and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from mregtest.mutants.listings import Scan
from mregtest.reports.findings import counted
from mregtest.reports.text import printable


def render_text(scan: Scan) -> str:
    return printable("\n".join(_lines(scan)))


def _lines(scan: Scan) -> Iterator[str]:
    for found in scan.findings:
        yield f"{found.path}:{found.line}:{found.column}: {found.rule}: {found.message}"
        yield f"    {found.code[:200]}"
    yield from (f"warning: {warning}" for warning in scan.warnings)
    ignored = len(scan.hazards) - len(scan.findings)
    total = f"{counted(len(scan.findings), 'hazard')} in {counted(scan.files, 'file')}"
    yield f"{total}, and {ignored} ignored." if ignored else f"{total}."
    if scan.findings:
        yield "To accept one, end its line with `# mregtest: ignore[RULE] reason`."


def render_json(scan: Scan) -> str:
    return json.dumps({"format": 1, "command": "scan", **asdict(scan)}, indent=2) + "\n"
