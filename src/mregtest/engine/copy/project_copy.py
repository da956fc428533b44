"""The project as it was when the command started, and the copy of that in which runs happen."""

import os
import stat
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from os.path import join
from pathlib import Path

from mregtest.engine.copy.contents import Contents, contents_of, is_of_git
from mregtest.engine.copy.snapshot import write_snapshot
from mregtest.engine.copy.watch import Watch
from mregtest.engine.folders import SavedFolder, copy_tree
from mregtest.model.copy_paths import CopyPaths
from mregtest.model.errors import MregtestError
from mregtest.model.settings import Settings
from mregtest.project import git
from mregtest.project.layout import Package
from mregtest.runtime.library_files import is_library

Version = tuple[int, int]  # A file's size, and its modification time in nanoseconds.


class ProjectCopy:
    """Two trees in `folder`: a snapshot that never changes, and the copy that all runs share."""

    def __init__(self, folder: str, settings: Settings, packages: Sequence[Package]) -> None:
        self._settings = settings
        self._snapshot = join(folder, "start")
        self._never_copied = [os.path.dirname(folder), *settings.writable]
        self._trees = _trees(settings.root, packages)
        contents = self._read_contents()
        linked = (*contents.linked_folders, *settings.writable)
        self.paths = CopyPaths(join(folder, "copy"), self._trees, linked)
        try:
            write_snapshot(contents, self.paths, self._snapshot, settings.writable)
            copy_tree(self._snapshot, self.paths.base)
        except OSError as error:
            raise MregtestError(
                f"cannot copy the project to {folder}: {error}. Free some space or set TMPDIR, "
                "then run again."
            ) from error
        self.versions = self._versions(contents)  # Of the user's files, at the start.
        self.linked_files = contents.linked_files
        self._saved = SavedFolder(self.paths.base, self._snapshot)
        self._watch = Watch()
        self._watch.add(self._saved.folders)
        self._is_changed = False
        self._lock = threading.Lock()

    def close(self) -> None:
        self._watch.close()

    def at_start(self, path: str | Path) -> Path:
        """Return where to read one of the user's files as it was at the start."""
        inside = self.paths.inside(str(path))
        return Path(inside.replace(self.paths.base, self._snapshot, 1))

    def edited_files(self) -> list[str]:
        """Return the user's files that have been saved, added or removed since the start."""
        differences = self._versions(self._read_contents()).items() ^ self.versions.items()
        return sorted({path for path, _ in differences})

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

    def _read_contents(self) -> Contents:
        return contents_of(self._trees, str(self._settings.root), self._never_copied)

    def _versions(self, contents: Contents) -> dict[str, Version]:
        """Return the version of each file, apart from git's and this command's own output."""
        reports, redirections = self._settings.outputs.values(), _redirected_output()
        return {
            path: (status.st_size, status.st_mtime_ns)
            for path, status in contents.entries.items()
            if not (stat.S_ISDIR(status.st_mode) or is_of_git(path) or path in reports)
            if path not in self._never_copied
            if not any(os.path.samestat(status, file) for file in redirections)
        }


def _trees(root: Path, packages: Iterable[Package]) -> tuple[str, ...]:
    """Return what is copied: the repository that holds the root, and code under audit beside it."""
    top = root
    with suppress(git.GitError):
        if (repository := git.repository_of(root)) not in (None, root) and not git.is_ignored(root):
            top = repository or root
    locations = {package.location.resolve() for package in packages}
    others = [
        str(path)
        for path in sorted(locations)
        if not (path.is_relative_to(top) or top.is_relative_to(path) or is_library(str(path)))
        if path.drive == top.drive
    ]
    return (str(top), *others)


def _redirected_output() -> list[os.stat_result]:
    """Return the files that take this command's output, as after `mregtest mutate > log.txt`."""
    files = []
    for descriptor in (1, 2):
        with suppress(OSError):
            files.append(os.fstat(descriptor))
    return files
