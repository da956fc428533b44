"""The `mregtest init` command."""

from pathlib import Path

import click

from mregtest.project.starter import write_starter


@click.command("init")
def command() -> int:
    """Write a config and a first scenario for the project's package."""
    for line in write_starter(Path.cwd()):
        click.echo(line)
    return 0
