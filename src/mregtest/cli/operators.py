"""The `mregtest operators` command."""

from pathlib import Path
from typing import Any

import click

from mregtest._errors import UsageError
from mregtest.cli.options import plugin_option, prepare
from mregtest.mutants.discovery import describe_operators
from mregtest.mutants.discovery.catalogue import Catalogue
from mregtest.mutants.discovery.operator_examples import problems_with_examples
from mregtest.project.files import write_file
from mregtest.project.plugins import Plugins
from mregtest.reports import catalogue
from mregtest.reports.findings import counted
from mregtest.reports.text import printable


@click.command("operators")
@click.argument("names", nargs=-1, metavar="[NAME|PACK]...")
@click.option("--markdown", "as_page", is_flag=True, help="Print the catalogue as Markdown.")
@click.option("--json", "json_file", metavar="FILE", help="Also write the catalogue as JSON.")
@click.option("--check", is_flag=True, help="Check the examples of your plugins' operators.")
@plugin_option
def command(
    names: tuple[str, ...], as_page: bool, json_file: str | None, check: bool, **options: Any
) -> int:
    """List the mutation operators, or show some with their examples."""
    _, plugins = prepare(options)
    if check:
        return _check(names, plugins)
    pages = describe_operators(names, plugins)
    if as_page:
        click.echo(catalogue.render_markdown(pages))
    else:
        click.echo(catalogue.render_details(pages) if names else catalogue.render_list(pages))
    if json_file:
        write_file(Path(json_file), catalogue.render_json(pages))
    return 0


def _check(names: tuple[str, ...], plugins: Plugins) -> int:
    """Do what `check_examples` does, for an author whose tests cannot import mregtest."""
    known = Catalogue(plugins)
    own = [entry for entry in known.entries.values() if not entry.is_built_in]
    if not (entries := known.select(names) if names else own):
        raise UsageError("no plugin has an operator to check. Name one with --plugin FILE.")
    problems = [line for entry in entries for line in problems_with_examples(entry.operator)]
    held = f"The examples of {counted(len(entries), 'operator')} give what they promise."
    click.echo(printable("\n".join(problems) or held))
    return int(bool(problems))
