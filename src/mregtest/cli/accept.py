"""The `mregtest accept` command."""

from pathlib import Path

import click

from mregtest.model.errors import UsageError
from mregtest.mutation import accept_command
from mregtest.mutation.accepted import accepted_file
from mregtest.project.config import load_settings
from mregtest.project.files import shown_path
from mregtest.reports.findings import counted
from mregtest.reports.text import printable


@click.command("accept")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "everything", is_flag=True, help="Accept every miss of the last run.")
@click.option("--reason", metavar="TEXT", default="", help="Why the miss can stay.")
@click.option("--prune", is_flag=True, help="Remove those that the last run found stale.")
def command(ids: tuple[str, ...], everything: bool, reason: str, prune: bool) -> int:
    """Keep known misses, with a reason, so that they fail no run."""
    if [bool(ids), everything, prune].count(True) != 1:
        raise UsageError("give either the ids of misses, or --all, or --prune.")
    reason = reason.strip()
    if not prune and not reason:
        raise UsageError("an accepted miss needs a reason. Add --reason TEXT.")
    settings = load_settings(Path.cwd(), {})
    if prune:
        entries = accept_command.prune(settings)
    elif everything:
        entries = accept_command.accept_all(settings, reason)
    else:
        entries = accept_command.accept(settings, ids, reason)
    if not entries:
        click.echo(f"The last run found no {'stale entry' if prune else 'miss to accept'}.")
        return 0
    for entry in entries:
        click.echo(printable(f"{entry.id}  {entry.operator}  {entry.path}  {entry.function}"))
    misses = counted(len(entries), "miss", "misses")
    file = shown_path(accepted_file(settings), settings.root)
    done = f"Removed {misses} from {file}." if prune else f"Accepted {misses} in {file}."
    click.echo(printable(f"{done} Commit that file."))
    return 0
