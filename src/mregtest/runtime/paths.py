"""Works out which file an operation on a path changes, and how."""

import os
from os.path import join, realpath, split

from mregtest.model.access import Action

OPEN_TO_CHANGE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_NAMELESS = getattr(os, "O_TMPFILE", None)


def action_of_open(flags: int) -> Action | None:
    """Return what opening a file with these flags can do to it."""
    if not flags & OPEN_TO_CHANGE or (_NAMELESS and flags & _NAMELESS == _NAMELESS):
        return None
    if not flags & os.O_CREAT:
        return "modify"
    return "create" if flags & os.O_EXCL else "write"


def resolved(path: str, *, follow: bool) -> str:
    """Return the path with its links resolved. Without `follow`, a link at its end is kept."""
    folder, name = split(path.rstrip(os.sep))
    if follow or name in ("", os.curdir, os.pardir):
        return realpath(path)
    return join(realpath(folder), name)
