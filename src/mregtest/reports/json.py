"""Formats a report as JSON, with every field."""

import json

from mregtest.reports.schema import Report


def render(report: Report) -> str:
    return json.dumps(report, indent=2) + "\n"
