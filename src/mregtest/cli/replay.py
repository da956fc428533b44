"""The `mregtest replay` command."""

from typing import Any

import click

from mregtest.cli.options import TakesCommand, target_options
from mregtest.cli.replay_commands import check_stability
from mregtest.replay.command import replay


@click.command("replay", cls=TakesCommand)
@target_options
def command(**options: Any) -> int:
    """Run scenarios in many worlds and require one hash: the recorded one, if there is a record."""
    return check_stability(replay, options)
