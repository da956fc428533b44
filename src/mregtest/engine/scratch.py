"""The folder that holds a worker's TMPDIR and HOME."""

import itertools
import os
from contextlib import suppress
from os.path import join
from typing import Self

from blake3 import blake3
from filelock import FileLock, Timeout

from mregtest.engine.folders import mirror, remove
from mregtest.engine.workspace import Workspace
from mregtest.model.world import World
from mregtest.runtime.axes.environment import scratch_name


class ScratchFolder:
    """A worker's TMPDIR and HOME, which exist until the `with` block ends.

    The path is part of the world, so it is the same in every command, and only one run can have it
    at a time. With `exact`, a run waits for it. Any other run takes a numbered path of the same
    length, and its traces show `canonical_path` in place of that.
    """

    def __init__(self, workspace: Workspace, label: str, world: World, *, exact: bool) -> None:
        name = scratch_name(world) + blake3(ascii(label).encode()).hexdigest(3)
        stem = join(workspace.parent_of_scratch_folders, name)
        self.canonical_path = f"{stem}000"
        for number in itertools.repeat(0) if exact else itertools.count(1):
            self.path = f"{stem}{number:03}"
            # One thread may take the lock and another release it.
            self._lock = FileLock(f"{self.path}.lock", blocking=False, thread_local=False)
            with suppress(Timeout):
                self._lock.acquire()
                break
            if exact:
                workspace.pause()
        self._workspace = workspace
        self._saved_copy = workspace.new_path()
        self._was_saved_empty = True
        workspace.cleanup.add_folder(self.path)
        remove(self.path)
        self._folders = [join(self.path, "tmp"), join(self.path, "home")]
        for folder in self._folders:
            os.makedirs(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        remove(self.path)
        remove(self._saved_copy)
        self._workspace.cleanup.forget(self.path)
        # Lock files would otherwise pile up. Whoever was waiting sees that this one is gone.
        with suppress(OSError):
            os.unlink(self._lock.lock_file)
        self._lock.release()

    def save(self) -> None:
        """Keep a copy of what the imports of a fork server have put here."""
        self._was_saved_empty = self._is_empty()
        mirror(self.path, self._saved_copy)

    def restore(self) -> None:
        """Make the folder what it was when saved, so that no run sees what another left."""
        if not (self._was_saved_empty and self._is_empty()):
            mirror(self._saved_copy, self.path)

    def _is_empty(self) -> bool:
        try:
            return not any(map(os.listdir, self._folders))
        except OSError:
            return False
