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
@click.argument("ids", nargs=-1, metavar="[ID|TEST_ID]...")
@click.option(
    "--all", "everything", is_flag=True, help="Take every miss and failing test of the last run."
)
@click.option("--reason", metavar="TEXT", default="", help="Why it can stay.")
@click.option("--prune", is_flag=True, help="Remove those that the last run found stale.")
def command(ids: tuple[str, ...], everything: bool, reason: str, prune: bool) -> int:
    """Keep known misses, and tests that vary or fail, with a reason, so that they fail no run."""
    if [bool(ids), everything, prune].count(True) != 1:
        raise UsageError("give either the ids of misses and tests, or --all, or --prune.")
    reason = reason.strip()
    if not prune and not reason:
        raise UsageError("what is accepted needs a reason. Add --reason TEXT.")
    settings = load_settings(Path.cwd(), {})
    if prune:
        entries = accept_command.prune(settings)
    elif everything:
        entries = accept_command.accept_all(settings, reason)
    else:
        entries = accept_command.accept(settings, ids, reason)
    if not entries.misses and not entries.tests:
        click.echo(f"The last run found no {'stale entry' if prune else 'miss to accept'}.")
        return 0
    for entry in entries.misses:
        click.echo(printable(f"{entry.id}  {entry.operator}  {entry.path}  {entry.function}"))
    for test in entries.tests:
        click.echo(printable(test))
    counts = [counted(len(entries.misses), "miss", "misses")] * bool(entries.misses)
    counts += [counted(len(entries.tests), "test")] * bool(entries.tests)
    what, file = " and ".join(counts), shown_path(accepted_file(settings), settings.root)
    done = f"Removed {what} from {file}." if prune else f"Accepted {what} in {file}."
    click.echo(printable(f"{done} Commit that file."))
    return 0
