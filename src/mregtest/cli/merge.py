"""The command line of `mregtest merge`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from mregtest._errors import UsageError
from mregtest.audit.command import AuditResult
from mregtest.audit.merge import merge
from mregtest.cli.options import plugin_option, prepare
from mregtest.cli.outputs import json_option, report_options
from mregtest.cli.packets import deliver_audit, packet_options, requested_packet
from mregtest.packets.shards import merge_into, read_shard


@click.command("merge")
@click.argument("files", nargs=-1, required=True, metavar="REPORT.json|PACKET.zip...")
@click.option("--fail-under", metavar="PCT", help="Fail below this score, instead of on any miss.")
@packet_options
@plugin_option
@json_option
@report_options
def command(files: tuple[str, ...], packet: str | None, key: str | None, **options: Any) -> int:
    """Join the JSON reports, or the packets, of all the shards of one run."""
    settings, plugins = prepare(options)
    inputs = set(map(os.path.realpath, files))
    request = requested_packet(packet, key, settings)
    for name, file in {**settings.outputs, "packet": packet}.items():
        if file is not None and os.path.realpath(file) in inputs:
            raise UsageError(f"--{name} would overwrite the shard {file}. Choose another file.")
    shards, argv = [read_shard(Path(file)) for file in files], sys.argv[1:]
    if request:
        done = merge_into(request, settings, shards, argv)
    else:
        done = AuditResult(merge(settings, shards, argv)[0])
    return deliver_audit(done, settings, plugins)
