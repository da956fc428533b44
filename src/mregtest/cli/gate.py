"""The `mregtest gate` commands: `update`, `check` and `accept`."""

from typing import Any

import click

from mregtest._errors import UsageError
from mregtest.cli.options import TakesCommand, deliver, mutation_options, prepare, process_options
from mregtest.cli.outputs import json_option, report_options
from mregtest.gate.check import accept_gate, check_gate, required_lock


@click.group("gate")
def command() -> None:
    """Keep a small check that each caught mutant makes fail, for CI to run."""


@command.command("update", cls=TakesCommand)
@mutation_options
def _update(list_only: bool, **options: Any) -> int:
    """Choose a small check that catches every catchable mutant, and write replays/gate.lock."""
    # `gate check` must start quickly, and needs none of these.
    from mregtest.cli.mutate import config_from, runner_for
    from mregtest.gate.update import update_gate
    from mregtest.mutate.command import list_mutants

    if options["oracle"] == "assertions":
        raise UsageError("a gate compares traces. Leave out --oracle.")
    is_partial = any(options[name] for name in ("paths", "since", "shard"))
    with config_from({**options, "oracle": "trace"}) as config:
        if list_only:
            report = list_mutants(config)
        else:
            report = update_gate(config, runner_for(config), is_partial=is_partial)
    return deliver(report, config.settings, config.plugins)


@command.command("check")
@click.argument("names", nargs=-1, metavar="[ENTRY]...")
@process_options
@json_option
@report_options
def _check(names: tuple[str, ...], **options: Any) -> int:
    """Run the entries of the lock, and prove again those whose code or test has changed."""
    settings, plugins = prepare(options)
    return deliver(check_gate(settings, required_lock(settings), names), settings, plugins)


@command.command("accept")
@process_options
@json_option
def _accept(**options: Any) -> int:
    """Store the present values after a deliberate change. What is unstable is refused."""
    settings, plugins = prepare(options)
    return deliver(accept_gate(settings, required_lock(settings)), settings, plugins)
