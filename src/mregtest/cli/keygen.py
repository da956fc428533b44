"""The command line of `mregtest keygen`."""

import click

from mregtest.reports.text import printable


@click.command("keygen")
@click.argument("prefix")
def command(prefix: str) -> int:
    """Write PREFIX.key, which seals packets, and PREFIX.pub, which verifies them."""
    from mregtest.packets.keys import generate_keys  # It needs an extra, and `--help` must not.

    private, public = generate_keys(prefix)
    click.echo(printable(f"Wrote {private}. Keep it secret, and out of version control."))
    click.echo(printable(f"Wrote {public}. Give it to whoever verifies your packets."))
    return 0
