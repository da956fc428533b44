"""The `mregtest accept` command."""

from collections.abc import Sequence
from functools import partial

import click

from mregtest._errors import UsageError
from mregtest.cli.options import prepare
from mregtest.mutate import accept_command
from mregtest.mutate.accepted_causes import find_causes
from mregtest.mutate.lookup import LastRun
from mregtest.project.files import shown_path
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.reports.findings import counted
from mregtest.reports.progress_bar import progress
from mregtest.reports.text import printable


def _causes(
    settings: Settings, plugins: Plugins, tests: Sequence[str], run: LastRun
) -> dict[str, tuple[str, ...]]:
    with progress() as shown:
        return find_causes(settings, plugins, tests, run, shown)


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
    # Reports print the command with one of these two in place of the reason.
    if not prune and (reason == "TEXT" or not any(map(str.isalnum, reason))):
        raise UsageError("what is accepted needs a reason. Say why it can stay, after --reason.")
    settings, plugins = prepare({"python": None})
    causes_for = partial(_causes, settings, plugins)
    if prune:
        entries = accept_command.prune(settings)
    elif everything:
        entries = accept_command.accept_all(settings, reason, causes_for)
    else:
        entries = accept_command.accept(settings, ids, reason, causes_for)
    if not entries.misses and not entries.tests:
        click.echo(f"The last run found no {'stale entry' if prune else 'miss to accept'}.")
        return 0
    for entry in entries.misses:
        click.echo(printable(f"{entry.id}  {entry.operator}  {entry.path}  {entry.function}"))
    for name, test in entries.tests.items():
        click.echo(printable(f"{name}  {', '.join(test.causes or ())}".rstrip()))
    counts = []
    if entries.misses:
        counts.append(counted(len(entries.misses), "miss", "misses"))
    if entries.tests:
        counts.append(counted(len(entries.tests), "test"))
    what, file = " and ".join(counts), shown_path(settings.accepted_file, settings.root)
    done = f"Removed {what} from {file}." if prune else f"Accepted {what} in {file}."
    click.echo(printable(f"{done} Commit that file."))
    return 0
