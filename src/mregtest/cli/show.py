"""The `mregtest show` command."""

from pathlib import Path

import click

from mregtest.cli.printing import print_mutant
from mregtest.mutate.lookup import find_mutant
from mregtest.project.config import load_settings


@click.command("show")
@click.argument("mutant", metavar="ID")
def command(mutant: str) -> int:
    """Show a mutant of the last run: its diff, its verdict and the evidence."""
    print_mutant(find_mutant(load_settings(Path.cwd(), {}), mutant))
    return 0
