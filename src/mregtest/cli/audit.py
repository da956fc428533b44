"""The command line of `mregtest audit`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mregtest._errors import UsageError
from mregtest.audit.command import AuditResult, audit
from mregtest.cli.mutate import config_from, runner_for
from mregtest.cli.options import TakesCommand, mutation_options
from mregtest.cli.packets import deliver_audit, packet_options, requested_packet
from mregtest.mutate.command import list_mutants
from mregtest.packets.provenance import recipe_of


@click.command("audit", cls=TakesCommand)
@mutation_options
@click.option("--budget", metavar="TIME", help="Judge mutants for this long, such as 30m.")
@click.option(
    "--fresh-world-seed", metavar="N", help="The seed of the added worlds (default: new)."
)
@packet_options
def command(list_only: bool, packet: str | None, key: str | None, **options: Any) -> int:
    """Run the stability check and the mutants, and say what changed since the last audit."""
    if list_only and packet is not None:
        raise UsageError("--list runs nothing, so it has no evidence for --packet. Leave one out.")
    typed = dict(options)
    with config_from(options) as config:
        request = requested_packet(packet, key, config.settings)
        if list_only:
            done = AuditResult(list_mutants(config))
        else:
            if request:
                recipe = recipe_of(typed, config.settings.root, Path.cwd().resolve())
                request = replace(request, recipe=recipe)
            done = audit(config, sys.argv[1:], request, runner_for(config))
    return deliver_audit(done, config.settings, config.plugins)
