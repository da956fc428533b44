"""The options with which `audit` and `merge` write a packet."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from mregtest._errors import UsageError
from mregtest.audit.command import AuditResult
from mregtest.cli.options import deliver
from mregtest.cli.outputs import check_outputs
from mregtest.packets.writing import Packet
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.reports.text import printable

_Command = TypeVar("_Command", bound=Callable[..., Any])


def packet_options(command: _Command) -> _Command:
    """Add --packet and --key to a command."""
    packet = click.option(
        "--packet", metavar="FILE", help="Write the report and its evidence as a zip."
    )
    key = click.option("--key", metavar="FILE", help="Seal the packet with this private key.")
    return packet(key(command))


def requested_packet(packet: str | None, key: str | None, settings: Settings) -> Packet | None:
    """Check `--packet` and `--key` before any work starts, and read the key."""
    if packet is None:
        if key is not None:
            raise UsageError("--key seals a packet. Add --packet FILE.")
        return None
    packet_files = {"packet": packet, "packet's digest": f"{packet}.sha256"}
    outputs = {**settings.outputs, **packet_files}
    check_outputs(outputs)
    if os.path.exists(packet) and not os.path.isfile(packet):
        raise UsageError(f"--packet needs a plain file, and {packet} is none. Choose another.")
    if key is None:
        return Packet(Path(packet), None, (*packet_files.values(),))
    # cryptography is an extra, which only a seal needs.
    from mregtest.packets.keys import read_private_key

    private = read_private_key(Path(key))
    for name, file in outputs.items():
        if os.path.realpath(file) == os.path.realpath(key):
            raise UsageError(f"--{name} would overwrite the key {key}. Choose another file.")
    keys = key, str(Path(key).with_suffix(".pub"))
    return Packet(Path(packet), private, (*packet_files.values(), *keys))


def deliver_audit(done: AuditResult, settings: Settings, plugins: Plugins) -> int:
    """Print and write the report, say what became of the packet, and return the exit code."""
    exit_code = deliver(done.report, settings, plugins)
    if done.packet_line:
        click.echo(printable(done.packet_line))
    if done.failures:
        raise UsageError("\n".join(done.failures))
    return exit_code
