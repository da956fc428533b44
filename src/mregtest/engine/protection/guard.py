"""Decides whether a run may change a file or use a server, and saves the file first."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from os.path import dirname, isdir, islink, join, lexists

from mregtest.engine.protection.undo import UndoLog
from mregtest.model.access import Access, BaselineWrites

logger = logging.getLogger(__name__)

_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")
_SHARED_MEMORY = "/dev/shm/"
# Semaphores and OpenMP keep files there under names that no other process uses.
_PER_PROCESS_SHARED_MEMORY = ("/dev/shm/sem.", "/dev/shm/__KMP_")
# An import writes its bytecode under a temporary name first, which ends in a number.
_BYTECODE = re.compile(r"[/\\]__pycache__([/\\][^/\\]+\.pyc\.\d+)?$")


@dataclass
class Guard:
    """The rules for one run, and what the run did under them.

    A run may do anything in its own folders. To change another path or to use a server, it must
    be the only run of its project. A mutant is also kept to the paths that unmutated runs changed.
    """

    own_folders: tuple[str, ...]  # Each ends with a separator.
    undo: UndoLog
    baseline_writes: BaselineWrites
    is_mutant: bool
    become_alone: Callable[[], bool]  # False if another run of the project is under way.
    position: Callable[[], int]  # Gives the step that is running.
    on_shared: Callable[[], None]  # Called once for each step that touches something shared.
    stop_run: Callable[[], None]

    must_run_alone: bool = False  # It was stopped before its first change, to be run again.
    shared_positions: set[int] = field(default_factory=set)
    refused: dict[int, str] = field(default_factory=dict)  # The first path of each step.
    save_error: OSError | None = None
    _hard_links: dict[int, str] = field(default_factory=dict)  # The user's path for each inode.

    def check(self, access: Access) -> list[str] | None:
        """Return the user's paths that the access changes, now saved, or None to refuse it."""
        paths = [path for path in self._changed_by(access) if self._is_users(path)]
        if not paths and access.action != "share":
            return []
        if paths and all(map(_BYTECODE.search, paths)):
            return None  # Python does without the file, and the run need not be alone for it.
        position = self.position()
        if self.is_mutant and (forbidden := self._first_forbidden(paths)):
            self.refused.setdefault(position, forbidden)
            return None
        is_first = position not in self.shared_positions
        self.shared_positions.add(position)
        if not self.become_alone():
            logger.info("a run is about to use %s", paths[0] if paths else "a server or a port")
            self.must_run_alone = True
            self.stop_run()
            return None
        if is_first:
            self.on_shared()
        return paths if self._save(paths) else None

    def save_tree(self, top: str) -> None:
        """Save a file or folder whose changes will not be announced."""
        self._save(list(_tree(top)))

    def note_new_files(self, top: str) -> None:
        """Add what has appeared under a saved folder to the undo log."""
        for path in _tree(top):
            self.undo.note_created(path)

    def _first_forbidden(self, paths: Sequence[str]) -> str | None:
        for path in paths:
            if not self.baseline_writes.permit(path, is_new=self.undo.is_new(path)):
                return path
        return None

    def _save(self, paths: Sequence[str]) -> bool:
        try:
            for path in paths:
                if not self.is_mutant:
                    self.baseline_writes.add(path, is_new=self.undo.is_new(path))
                self.undo.save(path)
        except PermissionError:
            return False  # What cannot be read cannot be put back, so it may not be changed.
        except OSError as error:
            self.save_error = error
            self.stop_run()
            return False
        return True

    def _is_users(self, path: str) -> bool:
        if (path + os.sep).startswith(self.own_folders):
            return False
        if path.startswith(_SHARED_MEMORY):
            return not path.startswith(_PER_PROCESS_SHARED_MEMORY)
        return not path.startswith(_SYSTEM_FOLDERS)

    def _changed_by(self, access: Access) -> list[str]:
        """Return the paths that the access would change. One that is bound to fail changes none."""
        path, source = access.path, access.source
        match access.action:
            case "write" | "modify":
                path = self._behind_hard_link(path)
                if lexists(path):
                    is_special = not (os.path.isfile(path) or isdir(path) or islink(path))
                    return [] if is_special else [path]
                return [path] if access.action == "write" and isdir(dirname(path)) else []
            case "create" | "link":
                if source and self._is_users(source) and lexists(source):
                    self._hard_links[os.lstat(source).st_ino] = source
                return [path] if not lexists(path) and isdir(dirname(path)) else []
            case "remove":
                return [path] if lexists(path) else []
            case "move":
                if not lexists(source) or not (self._is_users(source) or self._is_users(path)):
                    return []
                moved = list(_tree(source))
                return [*moved, *(path + old.removeprefix(source) for old in moved)]
            case "share":
                return []

    def _behind_hard_link(self, path: str) -> str:
        """Return the user's file that the run has linked to this path, or else the path."""
        if self._hard_links and lexists(path) and not self._is_users(path):
            return self._hard_links.get(os.lstat(path).st_ino, path)
        return path


def _tree(top: str) -> Iterator[str]:
    """Yield a path and all that lies under it, without following links."""
    yield top
    if not islink(top):
        for folder, folders, files in os.walk(top):
            yield from (join(folder, name) for name in folders + files)
