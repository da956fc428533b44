"""The report itself, as JSON."""

import json

from mregtest.model.report import Report


def render(report: Report) -> str:
    return json.dumps(report, indent=2) + "\n"
