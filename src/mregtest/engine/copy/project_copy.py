"""The project as it was when the command started, and the copies of that in which runs happen."""

import os
import stat
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os.path import join
from pathlib import Path

from mregtest._errors import MregtestError
from mregtest.engine.copy.contents import Contents, contents_of, is_of_git
from mregtest.engine.copy.snapshot import write_snapshot
from mregtest.engine.copy.working_copy import WorkingCopy
from mregtest.interpreter import real
from mregtest.interpreter.library_files import is_library
from mregtest.project import git
from mregtest.project.layout import Package
from mregtest.project.settings import Settings
from mregtest.worker.protocol.copy_paths import CopyPaths
from mregtest.worlds.world import World

Version = tuple[int, int]  # A file's size, and its modification time in nanoseconds.


class ProjectCopy:
    """The trees in `folder`: a snapshot that never changes, and copies of it that runs share.

    Worlds that vary `path` have a copy of their own, so that the project lies elsewhere in them.
    """

    def __init__(
        self,
        folder: str,
        settings: Settings,
        packages: Sequence[Package],
        left_out: Sequence[str] = (),
    ) -> None:
        self._left_out = left_out
        self._settings = settings
        self._snapshot = join(folder, "start")
        self._can_link = _can_link(folder)
        shared = settings.writable if self._can_link else ()
        self._never_copied = [os.path.dirname(folder), *shared]
        self._trees = _trees(settings.root, packages)
        contents = self._read_contents()
        linked = (*contents.linked_folders, *shared)
        self.made_at = real.time_ns()
        self._folder = folder
        self._paths = CopyPaths(join(folder, "copy"), self._trees, linked)
        with self._explaining_errors():
            write_snapshot(contents, self._paths, self._snapshot, shared)
        self.versions = self._versions(contents)  # Of the user's files, at the start.
        self.linked_files = contents.linked_files
        self._copies: dict[str, WorkingCopy] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for copy in self._copies.values():
            copy.close()

    def in_world(self, world: World) -> WorkingCopy:
        """Return the copy for runs in this world. It is made when it is first needed."""
        base = join(self._folder, "moved-copy") if world.moves_project else self._paths.base
        with self._lock, self._explaining_errors():
            if base not in self._copies:
                self._copies[base] = WorkingCopy(self._snapshot, replace(self._paths, base=base))
            return self._copies[base]

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MregtestError(
                f"cannot copy the project to {self._folder}: {error}. Free some space or set "
                "TMPDIR, then run again."
            ) from error

    def at_start(self, path: str | Path) -> Path:
        """Return where to read one of the user's files as it was at the start."""
        inside = self._paths.inside(str(path))
        return Path(inside.replace(self._paths.base, self._snapshot, 1))

    def edited_files(self) -> list[str]:
        """Return the user's files that have been saved, added or removed since the start."""
        differences = self._versions(self._read_contents()).items() ^ self.versions.items()
        return sorted({path for path, _ in differences})

    def _read_contents(self) -> Contents:
        root, never_copied = str(self._settings.root), self._never_copied
        return contents_of(self._trees, root, never_copied, self._left_out, can_link=self._can_link)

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


def _can_link(folder: str) -> bool:
    """Return True if a symbolic link can be made here. Windows lets only some users make one."""
    link = join(folder, "link")
    with suppress(OSError):
        os.symlink("target", link)
        os.unlink(link)
        return True
    return False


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
