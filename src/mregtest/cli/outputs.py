"""The options that write a report to files, and the writing of those files.

Each option passes its value under the name of its format.
"""

import importlib
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from mregtest._errors import UsageError
from mregtest.project.database import HISTORY_NAME
from mregtest.project.files import write_file
from mregtest.project.report_formats import REPORT_FORMATS
from mregtest.reports.schema import Report
from mregtest.trace.secrets.variables import ENVIRONMENT

_Command = TypeVar("_Command", bound=Callable[..., Any])

_INPUT_NAMES = ("pyproject.toml", "accepted.json", "cassettes.lock", "gate.lock", HISTORY_NAME)
_INPUT_SUFFIXES = (".trace", ".key", ".pub")


def json_option(command: _Command) -> _Command:
    """Add `--json` to a command."""
    return click.option("--json", metavar="FILE", help=REPORT_FORMATS["json"])(command)


def report_options(command: _Command) -> _Command:
    """Add an option for each format other than JSON."""
    for name, text in reversed([*REPORT_FORMATS.items()][1:]):
        command = click.option(f"--{name}", metavar="FILE", help=text)(command)
    return command


def check_outputs(outputs: Mapping[str, str | None]) -> None:
    """Raise `UsageError` for a report file that cannot be written, before any work is done."""
    taken: dict[str, str] = {}
    for name, file in outputs.items():
        if file is None:
            continue
        if problem := _problem(file):
            raise UsageError(f"cannot write --{name} to {file!r}: {problem}. Choose another file.")
        other = taken.setdefault(os.path.realpath(file), name)
        if other != name and not _is_device(file):
            raise UsageError(f"--{other} and --{name} both name {file}. Give each its own file.")


def write_outputs(report: Report, outputs: Mapping[str, str | None]) -> None:
    """Write the report in each format that is asked for. One failure does not stop the rest."""
    failures = []
    report = ENVIRONMENT.scrub_document(report)
    for name, file in _wanted(outputs).items():
        text = importlib.import_module(f"mregtest.reports.{name}").render(report)
        try:
            write_file(Path(file), text)
        except UsageError as error:
            failures.append(str(error))
    if failures:
        raise UsageError("\n".join(failures))


def _wanted(outputs: Mapping[str, str | None]) -> dict[str, str]:
    """Return the file of each format that is asked for."""
    return {name: file for name in REPORT_FORMATS if (file := outputs.get(name)) is not None}


def _is_device(file: str) -> bool:
    """Return True for a path such as /dev/stdout, which exists but is no regular file."""
    return os.path.exists(file) and not os.path.isfile(file)


def _problem(file: str) -> str | None:
    """Return why a report must not or cannot be written to `file`, or None if it can."""
    # In `--json scenarios.py` or `--json --runs 3`, the FILE was most likely forgotten.
    name = os.path.basename(file)
    if not file or name.startswith("-"):
        return "the option needs a file name"
    if name in _INPUT_NAMES or (name.endswith(_INPUT_SUFFIXES) and os.path.exists(file)):
        return "mregtest reads that file, and its content would be lost"
    if file.endswith(".py") or ".py:" in file:
        return "that is Python source, and the option needs a file name of its own"
    if os.path.isdir(file) or file.endswith(("/", os.sep)):
        return "it is a folder"
    if _is_device(file):
        return None if os.access(file, os.W_OK) else "Permission denied"
    folder = next(path for path in Path(os.path.realpath(file)).parents if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return f"{folder}: {error.strerror}"
    return None
