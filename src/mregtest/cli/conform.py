from typing import Any

import click

from mregtest.cli.gate import run_gate
from mregtest.cli.options import world_options
from mregtest.replay.conformance.conforming import conform


@click.command("conform")
@click.argument("target", metavar="FILE.py:ADAPTER")
@world_options
def command(target: str, **options: Any) -> int:
    """Drive a stateful system with drawn action sequences, and run six checks on it."""
    return run_gate(conform, {**options, "targets": (target,), "argv": (), "output": ()})
