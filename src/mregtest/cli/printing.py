"""Prints reports on stdout, in colour where it is wanted."""

import errno
import os
import sys

import click

from mregtest.reports.schema import MutantEntry, Report
from mregtest.reports.terminal import render_mutant, render_report


def print_report(report: Report) -> None:
    _print(render_report(report, colour=wants_colour()))


def print_mutant(entry: MutantEntry) -> None:
    _print(render_mutant(entry, colour=wants_colour()))


def wants_colour() -> bool:
    """Return True if stdout is a terminal, unless `NO_COLOR` or `FORCE_COLOR` decides."""
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def _print(text: str) -> None:
    try:
        click.echo(text, color=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second.
            raise
        # The reader, such as `head`, has seen enough. The files and the exit code still count.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
