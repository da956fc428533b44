from typing import Any

import click

from mregtest.cli.options import TakesCommand, target_options
from mregtest.cli.replay_commands import run_gate
from mregtest.replay.command import record


@click.command("record", cls=TakesCommand)
@target_options
def command(**options: Any) -> int:
    """Store the hash and trace of each stable scenario."""
    return run_gate(record, options)
