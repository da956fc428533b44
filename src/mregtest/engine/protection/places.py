"""The rule for where a run may write."""

import os
import re
from dataclasses import dataclass
from os.path import dirname, isdir, islink, join, lexists, realpath, split
from typing import Literal

from mregtest.worker.protocol.access import Access
from mregtest.worker.protocol.copy_paths import CopyPaths, is_under

# Where a path lies. "shared" is the copy or a `writable` path, which other runs use too.
Place = Literal["own", "shared", "temporary", "user's"]

_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")
_SHARED_MEMORY = "/dev/shm"
# Semaphores and OpenMP keep files there under names that no other process uses.
_PER_PROCESS_SHARED_MEMORY = ("/dev/shm/sem.", "/dev/shm/__KMP_")
_SQLITE_JOURNAL = re.compile(r"-(journal|wal|shm)$")


@dataclass(frozen=True)
class Places:
    """The folders that matter to one worker. All are real paths."""

    own: tuple[str, ...]
    copy: CopyPaths
    writable: tuple[str, ...]
    temporary: tuple[str, ...]  # The machine's own folders for temporary files.
    # The kernel cannot tell a new file from an old one, so it allows changes among those only in
    # the folders where a run has asked to make a file.
    opened: tuple[str, ...]

    def place_of(self, path: str) -> Place:
        if is_under(path, self.own) or _is_of_the_system(path):
            return "own"
        if is_under(_SQLITE_JOURNAL.sub("", path), (self.copy.base, *self.writable)):
            return "shared"
        if is_under(path, (*self.temporary, _SHARED_MEMORY)) and not self.copy.holds(path):
            return "temporary"
        return "user's"

    def are_own(self, paths: list[str]) -> bool:
        return all(self.place_of(path) == "own" for path in paths)

    @property
    def granted(self) -> tuple[str, ...]:
        """The folders in which the kernel allows changes. It knows only those that exist."""
        wanted = (*self.own, self.copy.base, *self.writable, _SHARED_MEMORY, *self.opened)
        return tuple(map(_nearest_folder, wanted))


def changed_by(access: Access) -> list[str]:
    """Return the real paths that an access would change. One that is bound to fail changes none."""
    action = access.action
    path = _resolved(access.path, follow=action in ("write", "modify"))
    source = access.source and _resolved(access.source, follow=False)
    can_be_made = not lexists(path) and isdir(dirname(path))
    match action:
        case "write" if lexists(path):
            return [path] if os.path.isfile(path) else []
        case "modify" | "modify-link" if lexists(path):
            return [path] if os.path.isfile(path) or isdir(path) or islink(path) else []
        case "write" | "create" if can_be_made:
            return [path]
        case "remove" if lexists(path):
            return [path]
        case "move" | "link" if lexists(source) and (can_be_made or action == "move"):
            return [source, path]
        case _:
            return []


def _resolved(path: str, *, follow: bool) -> str:
    """Return the path with its links resolved. Without `follow`, a link at its end is kept."""
    folder, name = split(path.rstrip(os.sep))
    if _is_of_the_system(path):
        return path  # The links there lead elsewhere in each process.
    if follow or name in ("", os.curdir, os.pardir):
        return realpath(path)
    return join(realpath(folder), name)


def _is_of_the_system(path: str) -> bool:
    if is_under(path, (_SHARED_MEMORY,)):
        return path.startswith(_PER_PROCESS_SHARED_MEMORY)
    return is_under(path, _SYSTEM_FOLDERS)


def _nearest_folder(path: str) -> str:
    return path if isdir(path) or dirname(path) == path else _nearest_folder(dirname(path))
