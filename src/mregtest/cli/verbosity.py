"""The `-v` option, which every command takes."""

import logging
import platform
import sys

import click

from mregtest._version import __version__

logger = logging.getLogger(__name__)


def _set_verbosity(context: click.Context, parameter: click.Parameter, count: int) -> None:
    if not count:
        return
    # Imported late so that a command without `-v` starts sooner.
    from mregtest.reports.log import start_logging

    start_logging(count)
    python = platform.python_version()
    logger.info("mregtest %s on Python %s at %s", __version__, python, sys.executable)


VERBOSE_OPTION = click.Option(
    ["-v", "--verbose"],
    count=True,
    expose_value=False,
    callback=_set_verbosity,
    help="Log what is done and why. -vv adds each process and request.",
)


def add_verbose_option(command: click.Command) -> None:
    """Give a command, and each of its subcommands, the `-v` option."""
    if VERBOSE_OPTION not in command.params:
        command.params.append(VERBOSE_OPTION)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            add_verbose_option(subcommand)
