"""The command line of `mregtest verify`."""

from pathlib import Path

import click

from mregtest._shortening import first_lines
from mregtest.packets.archive import Rejected
from mregtest.packets.verification import Verified, verify
from mregtest.reports.findings import counted
from mregtest.reports.progress_bar import progress
from mregtest.reports.text import printable

_MOST_SHOWN = 20


@click.command("verify")
@click.argument("packet")
@click.option("--key", metavar="FILE.pub", required=True, help="The public key that you trust.")
@click.option("--rerun", "again", is_flag=True, help="Also execute the claims in this checkout.")
def command(packet: str, key: str, again: bool) -> int:
    """Check a packet's seal, its members, and that its claims follow from its evidence."""
    from mregtest.packets.keys import read_public_key  # It needs an extra, and `--help` must not.

    verified = verify(Path(packet), read_public_key(Path(key)))
    click.echo(printable("\n".join(_summary(verified))))
    if again:
        # The mutation stages are slow to import, and only a rerun needs them.
        from mregtest.packets.rerun import rerun

        with progress() as shown:
            failures = rerun(verified, Path.cwd(), shown)
        if failures:
            heading = "the seal holds, but the rerun does not bear the packet out:"
            raise Rejected("\n  ".join([heading, *first_lines(failures, _MOST_SHOWN)]))
        click.echo("Rerun: each scenario has its hash again, and each caught mutant is caught.")
    click.echo(printable(f"Verified {packet}."))
    return 0


def _summary(verified: Verified) -> list[str]:
    """Return the lines that say what a packet establishes, and what it does not."""
    claims, provenance = verified.claims, verified.provenance
    packages = ", ".join(verified.report["settings"]["packages"])
    commit = f", commit {provenance['commit']}" if provenance["commit"] else ""
    limits = verified.report["warnings"] + provenance["not_established"]
    return [
        f"Audit of {packages} at {provenance['time']}{commit}",
        f"SHA-256: {verified.sha256}",
        f"The signature is good, and so are the {verified.members:,} members that it covers.",
        f"The evidence shows {counted(len(claims['stable']), 'stable scenario')}, "
        f"{counted(len(claims['flagged']), 'flagged mutant')} and no miss that is not accepted.",
        "Not established:",
        *(f"  {limit}" for limit in first_lines(limits, _MOST_SHOWN)),
    ]
