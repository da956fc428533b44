"""The `mregtest conform` command."""

from typing import Any

import click

from mregtest.cli.options import world_options
from mregtest.cli.replay_commands import check_stability
from mregtest.conformance.command import conform


@click.command("conform")
@click.argument("target", metavar="FILE.py:ADAPTER")
@world_options
def command(target: str, **options: Any) -> int:
    """Drive a stateful system with drawn action sequences, and run six checks on it."""
    return check_stability(conform, {**options, "targets": (target,), "argv": (), "output": ()})
