"""Tells whether files have been written, where no event announces it."""

from contextlib import suppress
from os.path import join
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

from blake3 import blake3

from mregtest.interpreter import audit_hook, real

# The system stamps files from a coarse clock. One this young may change again and keep its stamp.
_YOUNG_NS = 50_000_000
_BLOCK = 1 << 20


class FileState(NamedTuple):
    """What shows that a file has been written."""

    stamp: tuple[int, int, int]  # Its inode, its size and the time of its last write.
    digest: str | None  # Taken only of a young file.


def states_under(top: str, *, with_digests: bool = True) -> dict[str, FileState]:
    """Return the state of the file at this path, or of each file in this folder."""
    states, pending, young = {}, [top], real.time_ns() - _YOUNG_NS
    while pending:
        path = pending.pop()
        with suppress(OSError, ValueError):
            status = real.lstat(path)
            if S_ISDIR(status.st_mode):
                pending += [join(path, name) for name in real.listdir(path)]
            elif S_ISREG(status.st_mode):
                digest = _digest(path) if with_digests and status.st_mtime_ns > young else None
                states[path] = FileState(
                    (status.st_ino, status.st_size, status.st_mtime_ns), digest
                )
    return states


def has_changed(path: str, before: FileState | None, now: FileState) -> bool:
    if before is None or before.stamp != now.stamp:
        return True
    return before.digest is not None and before.digest != _digest(path)


def _digest(path: str) -> str:
    hasher = blake3()
    with suppress(OSError), audit_hook.muted(), real.open(path, "rb") as file:
        while block := file.read(_BLOCK):
            hasher.update(block)
    return hasher.hexdigest()
