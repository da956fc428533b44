"""Reads the `.env` files that the user's code may load by itself, for the secrets in them."""

import logging
from contextlib import suppress
from functools import cache
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

# Such a file is committed, and its values are ordinary words that traces must keep.
_TEMPLATES = (".example", ".sample", ".template", ".dist")

# Its warning about a line that is no assignment names no file, and would come with every command.
logging.getLogger("dotenv").setLevel(logging.ERROR)


@cache
def dotenv_variables(folder: str) -> tuple[tuple[str, str], ...]:
    """Return the variables of `.env` and its siblings, in this folder and in those above it.

    A value with `${OTHER}` comes both as written and filled in, since loaders differ in that.
    """
    found: list[tuple[str, str | None]] = []
    for parent in (Path(folder), *Path(folder).parents):
        base = _text(parent / ".env")
        siblings = [path for path in sorted(parent.glob(".env.*")) if path.suffix not in _TEMPLATES]
        for text in filter(None, [base, *map(_text, siblings)]):
            found += dotenv_values(stream=StringIO(text), interpolate=False).items()
            found += dotenv_values(stream=StringIO(f"{base}\n{text}")).items()
    return tuple(dict.fromkeys((name, value) for name, value in found if value))


def _text(path: Path) -> str:
    """Return a file's text, or nothing if the user's code cannot read it either."""
    with suppress(OSError):
        if path.is_file():  # It may be a virtual environment, or a pipe that would block.
            return path.read_text(encoding="utf-8-sig", errors="replace")
    return ""
