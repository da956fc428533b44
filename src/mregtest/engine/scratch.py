"""A worker's temporary directory and home. Every run finds them as the last one did."""

import itertools
import os
from os.path import join

from blake3 import blake3

from mregtest.engine import cleanup
from mregtest.engine.locks import FileLock
from mregtest.engine.workspace import Workspace
from mregtest.model.world import World
from mregtest.runtime.axes.environment import scratch_name


class Scratch:
    """Its path belongs to the world, so runs at the same time must wait or take a spare slot."""

    def __init__(self, workspace: Workspace, label: str, world: World, *, exact: bool) -> None:
        stem = scratch_name(world) + blake3(ascii(label).encode()).hexdigest(3)
        self._workspace = workspace
        self.canonical = join(workspace.base, f"{stem}000")
        if exact:
            self.path, self._lock = self.canonical, workspace.wait_for_lock(f"{stem}000")
        else:
            paths = (join(workspace.base, f"{stem}{slot:03}") for slot in itertools.count(1))
            attempts = ((path, FileLock.attempt(f"{path}.lock")) for path in paths)
            self.path, self._lock = next((path, lock) for path, lock in attempts if lock)
        self._copy = workspace.new_path()
        workspace.tell_cleanup(self.path, "remove", self.path)
        cleanup.remove(self.path)
        self._folders = [join(self.path, "tmp"), join(self.path, "home")]
        for folder in self._folders:
            os.makedirs(folder)
        self._started_empty = True

    def _is_empty(self) -> bool:
        try:
            return not any(map(os.listdir, self._folders))
        except OSError:
            return False

    def remember(self) -> None:
        """Keep what the imports of a waiting parent have put here."""
        self._started_empty = self._is_empty()
        cleanup.mirror(self.path, self._copy)

    def restore(self) -> None:
        if not (self._started_empty and self._is_empty()):
            cleanup.mirror(self._copy, self.path)

    def release(self) -> None:
        cleanup.remove(self.path)
        cleanup.remove(self._copy)
        self._workspace.tell_cleanup(self.path)
        self._lock.release()
