"""Tells the project's files from those of the interpreter and its libraries."""

import os
import site
import sys
from functools import cache

from mregtest.interpreter import lending

OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_TOOLS = tuple(
    f"{os.sep}{tool}{os.sep}" for tool in ("_pytest", "pytest", "pluggy", "time_machine")
)


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [STANDARD_LIBRARY, *site.getsitepackages(), site.getusersitepackages()]
    searched = [*sys.path, *lending.FOLDERS]
    folders += [entry for entry in searched if entry.endswith(("site-packages", "dist-packages"))]
    # On Windows the prefix itself is listed, and a project may lie below it.
    wanted = {os.path.normpath(folder) for folder in folders} - {sys.prefix}
    return (OWN_FOLDER, *sorted(folder + os.sep for folder in wanted))


def is_library(path: str) -> bool:
    """Return True for a file of the standard library, of an installed package or of mregtest."""
    return path.startswith(_library_folders())


@cache
def is_suspect(filename: str) -> bool:
    """Return False for the standard library, mregtest, and the tools that run scenarios."""
    if filename.startswith(("<", OWN_FOLDER)) or any(tool in filename for tool in _TOOLS):
        return False
    below = filename.removeprefix(STANDARD_LIBRARY)
    return below == filename or below.startswith(("site-packages", "dist-packages"))
