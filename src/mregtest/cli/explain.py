"""The `mregtest explain` command."""

from functools import partial
from typing import Any

import click

from mregtest.cli.options import TakesCommand, target_options
from mregtest.cli.replay_commands import check_stability
from mregtest.explain.command import explain


@click.command("explain", cls=TakesCommand)
@target_options
@click.option("--apply", is_flag=True, help="Write the patch to the project's own files.")
def command(apply: bool, **options: Any) -> int:
    """Find the source lines that make a scenario unstable, and a patch that is shown to work."""
    return check_stability(partial(explain, apply=apply), options)
