"""Formats the result of a `cassettes` command, for a terminal and as JSON."""

import json
from dataclasses import asdict

from mregtest._version import __version__
from mregtest.cassettes.outcomes import SOUND_STATUSES, CassetteReport
from mregtest.reports.schema import REPORT_FORMAT
from mregtest.reports.screen import Screen


def as_text(report: CassetteReport, *, colour: bool) -> str:
    screen = Screen(colour=colour)
    for entry in report.cassettes:
        style = "bold green" if entry.status in SOUND_STATUSES else "bold red"
        screen.line((entry.status, style), "  ", (entry.name, "bold"))
        for detail in entry.details:
            screen.line(detail, indent=2, hang=0)
    if not report.cassettes:
        screen.line("There are no cassettes.")
    for warning in report.warnings:
        screen.line(("warning", "yellow"), "  ", warning)
    return str(screen)


def as_json(report: CassetteReport, command: str) -> str:
    heading = {"format": REPORT_FORMAT, "version": __version__, "command": command}
    return json.dumps({**heading, "exit_code": report.exit_code, **asdict(report)}, indent=2) + "\n"
