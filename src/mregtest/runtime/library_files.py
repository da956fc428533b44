"""Tells the project's files from those of the interpreter and its libraries."""

import os
import site
import sys
from functools import cache

from mregtest.runtime import lending

_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [STANDARD_LIBRARY, *site.getsitepackages(), site.getusersitepackages()]
    searched = [*sys.path, *lending.FOLDERS]
    folders += [entry for entry in searched if entry.endswith(("site-packages", "dist-packages"))]
    # On Windows the prefix itself is listed, and a project may lie below it.
    wanted = {os.path.normpath(folder) for folder in folders} - {sys.prefix}
    return (_OWN, *sorted(folder + os.sep for folder in wanted))


def is_library(path: str) -> bool:
    """Return True for a file of the standard library, of an installed package or of mregtest."""
    return path.startswith(_library_folders())
