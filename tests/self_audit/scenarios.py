"""mregtest's own reports must be the same in every world."""

import json
from importlib import import_module
from pathlib import Path

import mregtest

REPORT = Path(__file__).parent.parent / "samples" / "reports" / "mutate-1.json"


@mregtest.scenario
def reports(run):
    from blake3 import blake3

    report = json.loads(REPORT.read_bytes())
    for name in ("json", "html", "sarif", "junit", "markdown", "stryker"):
        text = import_module(f"mregtest.reports.{name}").render(report)
        run.emit(name, digest=blake3(text.encode()).hexdigest())
