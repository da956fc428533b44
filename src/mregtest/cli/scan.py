"""The `mregtest scan` command."""

import platform
from pathlib import Path
from typing import Any

import click

from mregtest._errors import UsageError
from mregtest.cli.options import plugin_option, prepare
from mregtest.mutants.discovery.scan import scan
from mregtest.project.files import write_file
from mregtest.reports.hazards import render_json, render_text


@click.command("scan")
@click.argument("paths", nargs=-1, metavar="[PATH|PACKAGE]...")
@click.option("--jobs", metavar="N", help="Processes at a time (default: one for each CPU).")
@click.option("--json", "json_file", metavar="FILE", help="Also write the hazards as JSON.")
@plugin_option
def command(paths: tuple[str, ...], json_file: str | None, **options: Any) -> int:
    """Find hazards that are already in the source, without running it."""
    settings, plugins = prepare(options)
    result = scan(paths, Path.cwd(), settings, plugins)
    click.echo(render_text(result))
    if json_file:
        write_file(Path(json_file), render_json(result))
    if result.unscanned and not result.findings:
        raise UsageError(
            f"could not scan {', '.join(result.unscanned)}. Mend what the warning names. If the "
            f"code is for a Python newer than {platform.python_version()}, run mregtest with that "
            "one; for a pre-commit hook, set `language_version`."
        )
    return 1 if result.findings else 0
