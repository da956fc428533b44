"""The `mregtest record` command."""

from typing import Any

import click

from mregtest.cli.options import TakesCommand, target_options
from mregtest.cli.replay_commands import check_stability
from mregtest.replay.command import record


@click.command("record", cls=TakesCommand)
@target_options
def command(**options: Any) -> int:
    """Store the hash and trace of each stable scenario."""
    return check_stability(record, options)
