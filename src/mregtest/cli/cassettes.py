"""The `mregtest cassettes` commands: `record`, `check` and `drift`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from mregtest.cassettes.check import check
from mregtest.cassettes.drift import drift
from mregtest.cassettes.outcomes import CassetteReport
from mregtest.cassettes.output import as_json, as_text
from mregtest.cassettes.recording import record
from mregtest.cassettes.store import CassetteStore
from mregtest.cassettes.users import CassetteUsers, find_users, single_runner
from mregtest.cli.options import plugin_option, prepare
from mregtest.cli.outputs import json_option
from mregtest.cli.printing import wants_colour
from mregtest.project.files import write_file
from mregtest.replay.runs import Runner
from mregtest.replay.survey import check_axes
from mregtest.replay.targets import resolve
from mregtest.reports.progress import Progress
from mregtest.reports.progress_bar import progress
from mregtest.trace.secrets.variables import ENVIRONMENT

_Callback = Callable[..., int]


@click.group("cassettes")
def command() -> None:
    """Record HTTP for replay, and check what was recorded."""


def _targets(callback: _Callback) -> _Callback:
    """Add the targets and options that all three commands take."""
    with_options: _Callback = plugin_option(json_option(callback))
    return click.argument("targets", nargs=-1, metavar="[TARGET]...")(with_options)


def _live_options(callback: _Callback) -> _Callback:
    """Add the options of the commands that call the real service."""
    for flag, name, metavar, text in (
        ("--timeout", "timeout", "SECONDS", "The limit on one run (default 600)."),
        ("--live", "live", "AXIS", "Hand a further axis to the real machine."),
        ("--pin", "pin", "AXIS", "Hold an axis still."),
        ("--seed", "seed", "N", "The seed of run.seed and run.rng (default 0)."),
    ):
        repeats = metavar == "AXIS"
        callback = click.option(flag, name, metavar=metavar, multiple=repeats, help=text)(callback)
    return callback


@command.command("record")
@_targets
@_live_options
def _record(**options: Any) -> int:
    """Run scenarios against the real service, and store what it says."""
    return _run("record", partial(record, everything=not options["targets"]), options)


@command.command("check")
@_targets
def _check(**options: Any) -> int:
    """Fail if a cassette is edited, missing or unlisted."""

    def work(runner: Runner, users: CassetteUsers, shown: Progress) -> CassetteReport:
        return check(CassetteStore(runner.settings.replays_folder), users)

    return _run("check", work, options)


@command.command("drift")
@_targets
@_live_options
@click.option("--ignore", multiple=True, metavar="FIELD", help="Leave out a field: body.id.")
def _drift(ignore: tuple[str, ...], **options: Any) -> int:
    """Ask the real service again, and show what changed. Nothing is written."""
    return _run("drift", partial(drift, ignore=ignore), options)


def _run(
    verb: str,
    work: Callable[[Runner, CassetteUsers, Progress], CassetteReport],
    options: dict[str, Any],
) -> int:
    """Find the scenarios that use cassettes, run `work` on them, and return its exit code."""
    targets = options.pop("targets")
    settings, plugins = prepare(options)
    check_axes([*settings.pin, *settings.live], plugins.axes)
    sources = resolve(settings, Path.cwd(), targets)
    with progress() as shown, single_runner(settings, plugins) as runner:
        report = work(runner, find_users(runner, sources), shown)
    try:
        if options["json"]:
            text = ENVIRONMENT.scrub(as_json(report, f"cassettes {verb}"))
            write_file(Path(options["json"]), text)
    finally:
        click.echo(as_text(report, colour=wants_colour()))
    return report.exit_code
