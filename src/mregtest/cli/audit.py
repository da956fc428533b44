import os
import sys
from pathlib import Path
from typing import Any

import click

from mregtest.cli.mutate import brief_from
from mregtest.cli.options import TakesCommand, deliver, mutation_options
from mregtest.cli.outputs import check_outputs
from mregtest.evidence.auditing import Audited, audit
from mregtest.evidence.packet import Order
from mregtest.evidence.provenance import recipe_of
from mregtest.model.errors import UsageError
from mregtest.model.settings import Settings
from mregtest.mutation.mutating import mutate
from mregtest.reports.text import printable


@click.command("audit", cls=TakesCommand)
@mutation_options
@click.option("--budget", metavar="TIME", help="Judge mutants for this long, such as 30m.")
@click.option(
    "--fresh-world-seed", metavar="N", help="The seed of the added worlds (default: new)."
)
@click.option("--packet", metavar="FILE", help="Write the report and its evidence as a zip.")
@click.option("--key", metavar="FILE", help="Seal the packet with this private key.")
def command(list_only: bool, packet: str | None, key: str | None, **options: Any) -> int:
    """Run the replay gate and the mutants, and say what changed since the last audit."""
    if key is not None and packet is None:
        raise UsageError("--key seals a packet. Add --packet FILE.")
    if list_only and packet is not None:
        raise UsageError("--list runs nothing, so it has no evidence for --packet. Leave one out.")
    typed = dict(options)
    with brief_from(options) as brief:
        if list_only:
            done = Audited(mutate(brief, list_only=True))
        else:
            order = None if packet is None else _order(packet, key, brief.settings)
            recipe = recipe_of(typed, brief.settings.root, Path.cwd().resolve())
            done = audit(brief, sys.argv[1:], recipe, order)
    exit_code = deliver(done.report, brief.settings, brief.plugins)
    if done.packet:
        state = "sealed" if done.packet.sealed else "not sealed"
        click.echo(printable(f"Packet {packet}, {state}. SHA-256: {done.packet.sha256}"))
    if done.failures:
        raise UsageError("\n".join(done.failures))
    return exit_code


def _order(packet: str, key: str | None, settings: Settings) -> Order:
    ours = {"packet": packet, "packet's digest": f"{packet}.sha256"}
    outputs = {**settings.outputs, **ours}
    check_outputs(outputs)
    if os.path.exists(packet) and not os.path.isfile(packet):
        raise UsageError(f"--packet needs a plain file, and {packet} is none. Choose another.")
    if key is None:
        return Order(Path(packet), None, (*ours.values(),))
    from mregtest.evidence.keys import read_private_key

    private = read_private_key(Path(key))
    for name, file in outputs.items():
        if os.path.realpath(file) == os.path.realpath(key):
            raise UsageError(f"--{name} would overwrite the key {key}. Choose another file.")
    keys = key, str(Path(key).with_suffix(".pub"))
    return Order(Path(packet), private, (*ours.values(), *keys))
