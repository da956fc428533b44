"""The folder that holds a worker's TMPDIR and HOME."""

import os
from contextlib import ExitStack
from os.path import join
from typing import Self

from blake3 import blake3

from mregtest.engine.folders import SavedFolder, copy_tree, remove
from mregtest.engine.locked_folder import locked_folder
from mregtest.engine.workspace import Workspace
from mregtest.worlds.environment import scratch_name
from mregtest.worlds.world import World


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
        self._resources = ExitStack()
        self.path = self._resources.enter_context(
            locked_folder(stem, workspace.cleanup, wait=workspace.pause if exact else None)
        )
        self._saved_copy = workspace.new_path()
        self._resources.callback(remove, self._saved_copy)
        for folder in ("tmp", "home"):
            os.mkdir(join(self.path, folder))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def save(self) -> SavedFolder:
        """Keep a copy of what the imports of a fork server have put here."""
        copy_tree(self.path, self._saved_copy)
        return SavedFolder(self.path, self._saved_copy)
