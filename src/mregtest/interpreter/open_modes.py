"""Works out what opening a file can do to it."""

import os
from typing import Literal

_OPEN_TO_CHANGE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NAMELESS = getattr(os, "O_TMPFILE", None)


def action_of_open(flags: int) -> Literal["write", "modify", "create"] | None:
    """Return what opening a file with these flags can do to it."""
    if not flags & _OPEN_TO_CHANGE or (_NAMELESS and flags & _NAMELESS == _NAMELESS):
        return None
    if not flags & os.O_CREAT:
        return "modify"
    return "create" if flags & os.O_EXCL else "write"
