"""The `mregtest operators` command."""

from pathlib import Path
from typing import Any

import click

from mregtest.cli.options import plugin_option, prepare
from mregtest.discovery import describe_operators
from mregtest.project.files import write_file
from mregtest.reports import catalogue


@click.command("operators")
@click.argument("names", nargs=-1, metavar="[NAME|PACK]...")
@click.option("--markdown", "as_page", is_flag=True, help="Print the catalogue as Markdown.")
@click.option("--json", "json_file", metavar="FILE", help="Also write the catalogue as JSON.")
@plugin_option
def command(names: tuple[str, ...], as_page: bool, json_file: str | None, **options: Any) -> int:
    """List the mutation operators, or show some with their examples."""
    _, plugins = prepare(options)
    pages = describe_operators(names, plugins)
    if as_page:
        click.echo(catalogue.render_markdown(pages))
    else:
        click.echo(catalogue.render_details(pages) if names else catalogue.render_list(pages))
    if json_file:
        write_file(Path(json_file), catalogue.render_json(pages))
    return 0
