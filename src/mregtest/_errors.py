"""Failures that are shown to the user as a message and an exit code."""

from collections.abc import Iterable

INTERRUPTED = 130  # The exit code after Ctrl-C.


class MregtestError(Exception):
    """The base of these errors. Unless a subclass says otherwise, the fault is mregtest's own."""

    exit_code = 70


class UsageError(MregtestError):
    """Bad arguments, config or input. The message names the cause and the next step."""

    exit_code = 2


class BaselineError(MregtestError):
    """The unmutated code gives nothing that mutants can be judged against."""

    exit_code = 3


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that suggests a known name for a wrong one."""
    import difflib

    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f" Did you mean {close[0]!r}?"
    return f" Choose from: {', '.join(names)}." if 0 < len(names) <= 40 else ""
