"""Describes the exception that ended a call, for a report."""

import traceback

from mregtest.interpreter.library_files import is_library
from mregtest.worlds.axes.schedule.deadlocks import Deadlock


def summary(error: BaseException) -> str:
    """Return the exception's first line, and the last line of the user's code that it passed."""
    lines = "".join(traceback.format_exception_only(error)).splitlines()
    text = next(line for line in lines if line[:1].strip())  # A syntax error's place is indented.
    if isinstance(error, Deadlock):  # It names the places of all the threads itself.
        return f"deadlock: {error}"
    places = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    own = [(file, line) for file, line in places if not (is_library(file) or file.startswith("<"))]
    if isinstance(error, SyntaxError) and error.filename:
        own = [(error.filename, error.lineno or 1)]
    return text[:500] + "".join(f" ({file}:{line})" for file, line in own[-1:])


class ContextFailure(Exception):
    """Fails a call after it has ended, whatever it caught. `__cause__` holds the diagnosis."""


def failure_text(error: BaseException) -> str:
    """Return what a report says about the exception that ended a call."""
    return str(error.__cause__) if isinstance(error, ContextFailure) else summary(error)
