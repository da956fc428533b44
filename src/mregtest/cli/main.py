"""The entry point of the `mregtest` command, which turns every failure into an exit code."""

import gc
import importlib
import logging
import os
import signal
import sys
import traceback
import warnings
from types import FrameType
from typing import Any, NoReturn, TextIO

import click

from mregtest._errors import INTERRUPTED, MregtestError, nearest
from mregtest._version import __version__
from mregtest.cli.verbosity import VERBOSE_OPTION, add_verbose_option
from mregtest.project.dotenv_files import dotenv_variables
from mregtest.reports.text import printable
from mregtest.trace.secrets.variables import ENVIRONMENT, learn_variables

# Each is the attribute `command` of the module of its name in this package.
_COMMANDS = (
    "mutate",
    "suggest",
    "gate",
    "replay",
    "record",
    "explain",
    "show",
    "accept",
    "operators",
    "scan",
    "init",
    "conform",
    "cassettes",
    "audit",
    "merge",
    "report",
    "keygen",
    "verify",
)


class _Commands(click.Group):
    """A group that imports each command only when it is used, to keep start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"there is no command {cmd_name!r}.{nearest(cmd_name, _COMMANDS)}")
        command: click.Command = importlib.import_module(f"mregtest.cli.{cmd_name}").command
        add_verbose_option(command)
        return command


@click.group(
    cls=_Commands, params=[VERBOSE_OPTION], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="mregtest")
def _mregtest() -> None:
    """Mutation testing for determinism regressions."""


class _RedactingStream:
    """A text stream that takes secrets out of what is written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # click writes bytes to learn whether a stream takes them, and expects it to refuse.
        self._stream.write(ENVIRONMENT.scrub(text) if text else text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    """Handle SIGTERM like Ctrl-C, so that the same clean-up runs."""
    raise KeyboardInterrupt


def _fail(message: str, exit_code: int) -> int:
    """Print an error on stderr, and return `exit_code`."""
    click.echo(f"mregtest: {printable(message)}", err=True)
    return exit_code


def _run() -> int:
    """Run the command that `sys.argv` names, and return its exit code."""
    try:
        learn_variables(ENVIRONMENT, dotenv_variables(os.getcwd()))
        return int(_mregtest.main(prog_name="mregtest", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        return _fail(
            "interrupted. `mutate` and `audit` resume when they are run again.", INTERRUPTED
        )
    except MregtestError as error:
        if error.__cause__ is not None:
            logging.getLogger(__name__).info("the cause of the error", exc_info=error.__cause__)
        return _fail(str(error), error.exit_code)
    except OSError as error:
        return _fail(f"{error}. Check free disk space and permissions, then run again.", 70)
    except Exception:
        traceback.print_exc()
        return _fail("this is a fault in mregtest. Please report it with the text above.", 70)


def main() -> NoReturn:
    """Set up signals and the output streams, run the command, and exit."""
    signal.signal(signal.SIGTERM, _interrupt)
    # Modules and results are many small objects and little garbage.
    gc.set_threshold(50_000)
    # The user's source is parsed here only to be read, and Python warns when it is run.
    warnings.filterwarnings("ignore", category=SyntaxWarning)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    sys.stdout, sys.stderr = _RedactingStream(sys.stdout), _RedactingStream(sys.stderr)
    exit_code = _run()
    gc.freeze()  # Python would otherwise look through all of them once more as it ends.
    sys.exit(exit_code)
