"""Lends mregtest and its dependencies to a project's interpreter that does not have them.

The project's own packages always come first, so its click or Jinja2 is the one under audit. Its
code cannot import what is only lent, or an optional dependency would seem to be installed.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from os.path import dirname, join
from types import FrameType

# The folders of the environment in which mregtest is installed, if this process is in another.
FOLDERS: list[str] = []

_OWN_PARENT = dirname(dirname(dirname(__file__)))
_LENT_TO_ALL = frozenset({"hypothesis"})  # A scenario describes its inputs with it.


def prelude(folders: Sequence[str] = FOLDERS) -> str:
    """Return one line of code after which a new Python can import mregtest from these folders."""
    if not folders:
        return ""
    return (
        f"import sys; sys.path.insert(0, {_OWN_PARENT!a}); from {__name__} import lend; "
        f"del sys.path[0]; lend({list(folders)!a}); "
    )


def lend(folders: Sequence[str]) -> None:
    FOLDERS[:] = folders
    sys.meta_path.append(_LastFinder)


def is_lent(path: str) -> bool:
    return any(path.startswith(join(folder, "")) for folder in FOLDERS)


class _LastFinder:
    """Finds in the lent folders what lent code imports and the project lacks."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        importer: FrameType | None = sys._getframe(1)
        while importer and str(importer.f_globals.get("__name__")).startswith(
            ("importlib", "_frozen_importlib", "mregtest.worker.confinement.copy_imports")
        ):
            importer = importer.f_back
        is_allowed = name in _LENT_TO_ALL or (importer and is_lent(importer.f_code.co_filename))
        return PathFinder.find_spec(name, FOLDERS) if path is None and is_allowed else None
