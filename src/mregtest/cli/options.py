"""The options that several commands share, and the steps before and after a command's work.

Values are passed on as text. `project/config.py` checks them, as it does the config's.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import click

from mregtest._errors import UsageError
from mregtest.cli.outputs import check_outputs, json_option, report_options, write_outputs
from mregtest.cli.printing import print_report
from mregtest.project.config import load_settings
from mregtest.project.plugins import Plugins
from mregtest.project.python import enter_project_python
from mregtest.project.settings import Command, Settings
from mregtest.reports.schema import Report
from mregtest.trace.secrets.variables import ENVIRONMENT

_F = TypeVar("_F", bound=Callable[..., Any])
_STARTED = monotonic()


def _all(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
    """Combine decorators into one. Their options appear in the help in the order given."""

    def decorate(function: _F) -> _F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _value(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    """Return an option that takes one value."""
    return click.option(flag, metavar=metavar, help=text)


def _values(flag: str, name: str, metavar: str, text: str) -> Callable[[Any], Any]:
    """Return an option that may be repeated."""
    return click.option(flag, name, multiple=True, metavar=metavar, help=text)


def _switch(flag: str, text: str) -> Callable[[Any], Any]:
    """Return an option that takes no value."""
    return click.option(flag, is_flag=True, help=text)


plugin_option = _values("--plugin", "plugins", "FILE|MODULE", "Load a plugin.")

process_options = _all(
    _value("--jobs", "N", "Processes at a time (default: one for each CPU)."),
    _value("--isolation", "fork|spawn", "How mutants get their own process."),
    _value("--python", "PATH", "The project's Python (default: the active environment, or .venv)."),
)

world_options = _all(
    _value("--runs", "N", "How many worlds to run in (default 10)."),
    _value("--seed", "N", "The seed of run.seed and run.rng (default 0)."),
    _value("--world-seed", "N", "The seed that worlds are derived from (default 1)."),
    _value("--world", "SEED:INDEX", "Run only this world, beside the plain one."),
    _values("--pin", "pin", "AXIS", "Hold an axis still."),
    _values("--live", "live", "AXIS", "Hand an axis to the real machine."),
    _values("--ignore", "ignore", "PATTERN", "Leave a field path out of the hash."),
    process_options,
    _value("--timeout", "SECONDS", "The limit on one unmutated run (default 600)."),
    plugin_option,
    json_option,
)

target_options = _all(
    click.argument("targets", nargs=-1, metavar="[TARGET]... [-- COMMAND...]"),
    _values("--output", "output", "PATH", "A file or folder that the command writes."),
    world_options,
)

mutation_options = _all(
    click.argument("paths", nargs=-1, metavar="[PATH|PACKAGE]... [-- COMMAND...]"),
    _values("--scenario", "targets", "TARGET", "What judges the mutants (default: all there is)."),
    _values("--output", "output", "PATH", "A file or folder that the command writes."),
    _values("--operators", "operators", "NAME,...", "Operators and packs to use."),
    _value("--oracle", "trace|assertions", "What counts as noticing (default trace)."),
    click.option("--list", "list_only", is_flag=True, help="List the mutants and run nothing."),
    _value("--since", "GIT_REF", "Only mutants in code that changed since then."),
    _value("--shard", "K/N", "Only the K-th of N shares of the mutants."),
    _value("--scheduler", "ADDRESS", "Run the mutants on this Dask cluster."),
    _switch("--search", "Look for a seed or input that flags each miss."),
    _value("--fail-under", "PCT", "Fail below this score, instead of on any miss."),
    _switch("--full-baseline", "Replay every test, and try each miss, in every world."),
    _switch("--strict", "Stop if any test cannot be trusted fully."),
    _switch("--no-cache", "Neither read nor write cached verdicts."),
    _switch("--reference", "Judge the slow and plain way, to check the fast one."),
    _value("--step-limit", "N", "Steps that a mutant may take beyond 20 times the usual."),
    _value("--time-limit", "SECONDS", "Time that a mutant may take beyond 10 times the usual."),
    _value("--memory-limit", "MIB", "Memory that a mutant may add to its process."),
    world_options,
    report_options,
)


class TakesCommand(click.Command):
    """A command that passes what follows `--` as `argv`. click would mix it with the targets."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        if args[cut:] == ["--"]:
            ctx.fail("nothing follows `--`. Put the command to run there.")
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["argv"] = tuple(args[cut + 1 :])
        return rest


def typed_command(argv: Sequence[str], output: Sequence[str]) -> Command | None:
    """Return the command that was typed after `--`, or None if there is none."""
    if output and not argv:
        raise UsageError("--output belongs to a command. Add one after `--`.")
    return Command(argv=tuple(argv), output=tuple(output)) if argv else None


def prepare(options: dict[str, Any]) -> tuple[Settings, Plugins]:
    """Load the settings and plugins, and check that the report files can be written."""
    settings = load_settings(Path.cwd(), options)
    if "python" in options:  # Only the commands that run the project have this option.
        enter_project_python(settings.python, settings.root)
    check_outputs(settings.outputs)
    return settings, Plugins(settings.root, settings.plugins)


def deliver(report: Report, settings: Settings, plugins: Plugins) -> int:
    """Write a report's files, print it, pass it to the plugins, and return its exit code.

    The files come first, so that a closed pipe or a broken plugin loses no result.
    """
    total = report["timings"].get("total", round(monotonic() - _STARTED, 3))
    timings = report["timings"] | {"total": total}
    report = report | {"argv": report["argv"] or sys.argv[1:], "timings": timings}
    report = ENVIRONMENT.scrub_document(report)  # A secret may have been typed as an argument.
    try:
        write_outputs(report, settings.outputs)
    finally:
        print_report(report)
    list(plugins.call("mregtest_report", report=report))
    return report["exit_code"]
