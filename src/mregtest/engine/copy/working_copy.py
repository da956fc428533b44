"""A copy of the project's snapshot, in which runs happen."""

import threading

from mregtest.engine.copy.watch import Watch
from mregtest.engine.folders import SavedFolder, copy_tree
from mregtest.worker.protocol.copy_paths import CopyPaths


class WorkingCopy:
    """A tree that runs share, and that is reset once one of them has changed it."""

    def __init__(self, snapshot: str, paths: CopyPaths) -> None:
        self.paths = paths
        copy_tree(snapshot, paths.base)
        self._saved = SavedFolder(paths.base, snapshot)
        self._watch = Watch()
        self._watch.add(self._saved.folders)
        self._is_changed = False
        self._lock = threading.Lock()

    def close(self) -> None:
        self._watch.close()

    def is_changed(self) -> bool:
        """Return True if a run has changed the copy since it was last reset."""
        with self._lock:
            if self._watch.may_have_changed() and not self._is_changed:
                self._is_changed = self._saved.differs()
            return self._is_changed

    def reset(self) -> None:
        """Make the copy what the snapshot is. No other run may be under way."""
        if self.is_changed():
            with self._lock:
                self._saved.reset()
                self._watch.add(self._saved.folders)
                self._watch.may_have_changed()
                self._is_changed = False
