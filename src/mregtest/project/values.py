"""Checks for the values of settings, whether TOML or the command line gave them.

Each raises ValueError with the rest of a sentence that begins with the setting's name.
"""

import math
import os
import re
import shlex
from collections.abc import Callable

from mregtest._errors import nearest

_SECONDS = {"h": 3600, "m": 60, "s": 1}
_SHELL_SYNTAX = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1"}


def _wrong(wanted: str, value: object, hint: str = "") -> ValueError:
    """Return the error for a value that is not what is `wanted`."""
    shown = str(value).lower() if isinstance(value, bool) else repr(value)
    return ValueError(f"must be {wanted}, not {shown}.{hint}")


def text(value: object) -> str:
    """Check a string that is not empty, and strip it."""
    if isinstance(value, os.PathLike):
        return str(value)
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise _wrong("a string that is not empty", value)
    return value.strip()


def texts(value: object) -> tuple[str, ...]:
    """Check one string or a list of them, and drop repeats."""
    try:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(dict.fromkeys(map(text, items)))
    except ValueError:
        raise _wrong("a string or a list of strings, none of them empty", value) from None


def names(value: object) -> tuple[str, ...]:
    """Check names, which may be given as a list, or separated by commas, or both."""
    parts = (part.strip() for item in texts(value) for part in item.split(","))
    found = tuple(dict.fromkeys(filter(None, parts)))
    if value and not found:
        raise _wrong("one or more names", value)
    return found


def patterns(value: object) -> tuple[str, ...]:
    """Check `ignore` patterns."""
    # Imported late, so that a command without patterns starts sooner.
    from mregtest.trace.field_paths import parse_pattern

    found = texts(value)
    for pattern in found:
        try:
            parse_pattern(pattern)
        except ValueError as error:
            raise ValueError(f"is wrong: {error}") from None
    return found


def switch(value: object) -> bool:
    """Check a boolean."""
    if not isinstance(value, bool):
        raise _wrong("true or false, without quotes", value)
    return value


def whole(least: int | None = None) -> Callable[[object], int]:
    """Return a check for a whole number of at least `least`."""

    def check(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]{1,100}", value.strip()):
            value = int(value)
        if type(value) is not int or (least is not None and value < least):
            raise _wrong("a whole number" + (f" of at least {least}" if least else ""), value)
        return value

    return check


def one_of(*choices: str) -> Callable[[object], str]:
    """Return a check for one of these words."""

    def check(value: object) -> str:
        if (choice := str(value).strip()) not in choices:
            wanted = " or ".join(map(repr, choices))
            raise _wrong(wanted, value, nearest(choice.lower(), choices))
        return choice

    return check


def _number(value: object) -> float:
    """Return the value as a float, or NaN, which fails every range check, if it is no number."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def percent(value: object) -> float:
    """Check a number from 0 to 100, with or without a percent sign."""
    number = _number(str(value).strip().removesuffix("%"))
    if not 0 <= number <= 100:
        raise _wrong("a number from 0 to 100", value)
    return number


def duration(value: object) -> float:
    """Check a time such as 90, `45s` or `1h30m`, and return it in seconds."""
    part = r"\s*([0-9]+(?:\.[0-9]+)?)\s*(h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
    written = str(value).lower()
    if re.fullmatch(f"(?:{part})+", written):
        seconds = sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(part, written))
    else:
        seconds = _number(value)
    if not 0 < seconds < math.inf:
        raise _wrong("a time above zero, such as 90, '45s', '30m' or '1h30m'", value)
    return seconds


def world(value: object) -> tuple[int, int]:
    """Check `SEED:INDEX`, and return both numbers."""
    if not (found := re.fullmatch(r"\s*(-?[0-9]{1,100})\s*:\s*([0-9]{1,9})\s*", str(value))):
        raise _wrong("SEED:INDEX, such as 1:7", value)
    return int(found[1]), int(found[2])


def shard(value: object) -> tuple[int, int]:
    """Check `K/N`, and return both numbers."""
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", str(value))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise _wrong("K/N with K from 1 to N, such as 1/3", value)
    return int(found[1]), int(found[2])


def address(value: object) -> str:
    """Check the address of a Dask scheduler.

    Given a malformed one, Dask fails only after the baseline, and hangs while it cleans up.
    """
    written = text(value)
    if not re.fullmatch(r"(?:(?:tcp|tls|wss?|ucxx?)://)?[^\s/]+:[0-9]{1,5}", written):
        raise _wrong("the address that `dask scheduler` prints, such as tcp://HOST:8786", value)
    return written


def isolation(value: object) -> str:
    """Check `fork` or `spawn`, and that this system supports it."""
    choice = one_of("fork", "spawn")(value)
    if choice == "fork" and not hasattr(os, "fork"):
        raise ValueError("cannot be 'fork', which this system lacks. Use 'spawn'.")
    return choice


def command_line(value: object) -> tuple[str, ...]:
    """Check a command, and return its arguments. A string is split as a shell would split it."""
    if isinstance(value, str):
        lexer = shlex.shlex(value, posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        # A command that was pasted from a web page may hold these.
        lexer.whitespace += "\N{NO-BREAK SPACE}"
        if os.name == "nt":
            lexer.escape = ""  # A backslash in a path is no escape.
        try:
            words = list(lexer)
        except ValueError:
            raise _wrong("a command with its quotes closed", value) from None
        if syntax := sorted(_SHELL_SYNTAX.intersection(words)):
            raise ValueError(
                f"uses {syntax[0]!r}, but no shell runs it. Write it as ['sh', '-c', {value!r}]."
            )
    else:
        words = list(value) if isinstance(value, list) else []
    if not words or not words[0] or not all(isinstance(word, str) for word in words):
        raise _wrong("a command, as a string or a list of strings", value)
    return tuple(words)
