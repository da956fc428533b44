"""The `mregtest suggest` command."""

from pathlib import Path
from typing import Any

import click

from mregtest._errors import UsageError
from mregtest.cli.options import prepare, process_options
from mregtest.mutate.lookup import LastRun, find_mutant, last_run, remember_added_tests
from mregtest.project.config import load_settings
from mregtest.project.settings import PYTEST_SUITE, Settings
from mregtest.reports.progress_bar import progress
from mregtest.reports.schema import MutantEntry
from mregtest.reports.text import printable

_REACHED = ("survived", "inert")


@click.command("suggest")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--apply", is_flag=True, help="Add the tests to their files.")
@process_options
def command(ids: tuple[str, ...], apply: bool, **options: Any) -> int:
    """Write pytest tests that catch the misses of the last run, and print them as a diff."""
    settings = load_settings(Path.cwd(), options)
    run = last_run(settings)
    if not (misses := _misses(settings, run, ids)):
        click.echo("The last run has no miss left that a test reaches.", err=True)
        return 0
    operators = sorted({miss["operator"] for miss in misses})
    fixed = {"operators": operators, "oracle": "assertions"}
    settings, plugins = prepare({**run.options, **options, **fixed})
    # These are imported late, since `prepare` may start the command again in another Python.
    from dataclasses import replace

    from mregtest.judge.config import open_config
    from mregtest.mutate.accepted import read_accepted
    from mregtest.replay.targets import resolve
    from mregtest.suggest.command import suggest
    from mregtest.suggest.output import suggestion_lines

    root, settings = settings.root, read_accepted(settings).held_in(settings)
    tests = [one for one in resolve(settings, root, run.tests) if one.kind == "test"]
    tests = tests or resolve(settings, root, [PYTEST_SUITE])
    with (
        progress() as shown,
        open_config(settings, root, run.packages, tests, plugins, shown) as config,
    ):
        files = sorted({root / miss["path"] for miss in misses})
        found = suggest(replace(config, files=files), [miss["id"] for miss in misses])
    if apply:
        found.patch.write()
        remember_added_tests(settings, run, [one.id for own in found.tests.values() for one in own])
    else:
        click.echo(found.patch.diff(root), nl=False)
    for line in suggestion_lines(found, is_applied=apply):
        click.echo(printable(line), err=True)
    return int(bool(found.bugs))


def _misses(settings: Settings, run: LastRun, ids: tuple[str, ...]) -> list[MutantEntry]:
    """Return the misses that were named, or else all that a test reaches and that matter."""
    if not ids:
        left = (one for one in run.mutants if one["id"] not in run.with_tests)
        return [one for one in left if one["verdict"] in _REACHED and "noise" not in one]
    named = {one["id"]: one for one in (find_mutant(settings, wanted) for wanted in ids)}
    for one in named.values():
        if one["verdict"] not in _REACHED:
            raise UsageError(
                f"{one['id']} is {one['verdict'] or 'not judged'}. A test can be derived only for "
                "a miss that is survived or inert."
            )
    return [*named.values()]
