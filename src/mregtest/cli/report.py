"""The command line of `mregtest report`."""

import os
from pathlib import Path
from typing import Any

import click

from mregtest._errors import UsageError
from mregtest.audit.history import stored_points, stored_report
from mregtest.cli.options import deliver, plugin_option, prepare
from mregtest.cli.outputs import json_option, report_options
from mregtest.project.report_formats import REPORT_FORMATS
from mregtest.reports.findings import judged_share, percent
from mregtest.reports.reading import read_report
from mregtest.reports.schema import TrendEntry
from mregtest.reports.text import printable


@click.command("report")
@click.argument("source", required=False, metavar="[AUDIT|REPORT.json]")
@click.option("--list", "list_only", is_flag=True, help="List the stored audits.")
@plugin_option
@json_option
@report_options
def command(source: str | None, list_only: bool, **options: Any) -> int:
    """Show a stored audit (by default the last) or a JSON report again, in any format."""
    if list_only and (source or any(options[name] for name in REPORT_FORMATS)):
        raise UsageError("--list only prints the stored audits. Leave it out to render one.")
    settings, plugins = prepare(options)
    if list_only:
        click.echo(printable("\n".join(map(_line, stored_points(settings)))))
        return 0
    if source is None or (source.isdecimal() and not os.path.isfile(source)):
        report = stored_report(settings, source)
    else:
        report = read_report(Path(source))
        for name, file in settings.outputs.items():
            if name != "json" and os.path.realpath(file) == os.path.realpath(source):
                raise UsageError(f"--{name} would overwrite {source}. Choose another file.")
    deliver(report, settings, plugins)
    return 0


def _line(audit: TrendEntry) -> str:
    """Return one audit's line in the output of --list."""
    return (
        f"{audit['id']:4}  {audit['time']}  {(audit['commit'] or '-')[:10]:10}  "
        f"{'passed' if audit['passed'] else 'failed'}  {percent(audit['score']):>5}  "
        f"{audit['caught']:,} caught, {audit['missed']:,} missed{judged_share(audit)}"
    )
