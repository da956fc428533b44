"""Writes down the project as it is, in a folder that stands for the root of the file system.

Each folder above the project holds links to the rest of its entries. So a relative path that
leaves the project, as in `../data` or in a symbolic link, leads where it always does.
"""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from os.path import basename, dirname, join, lexists, relpath
from pathlib import Path

from mregtest.engine.copy.contents import Contents, is_of_git
from mregtest.engine.folders import remove
from mregtest.project import git
from mregtest.worker.protocol.copy_paths import CopyPaths, is_under

_MOST_LINKS_IN_A_FOLDER = 5000
_LARGEST_NOTE = 1 << 16  # Of a file that is copied from the top of a linked folder.
_MOST_ATTEMPTS = 20
# A copy has other inodes and change times, which git would take for edits.
_GIT_CONFIG = b"\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"


def write_snapshot(
    contents: Contents, paths: CopyPaths, folder: str, shared: Iterable[str]
) -> None:
    """Fill the folder. `paths` are those of the copy that is then made from it.

    The `shared` paths stay the user's own, behind links.
    """
    writer = _Writer(paths, folder)
    above = sorted({str(parent) for tree in paths.trees for parent in Path(tree).parents})
    for parent in above:
        os.makedirs(writer.place_of(parent), exist_ok=True)
    for path, status in contents.entries.items():
        writer.add(path, status, is_linked=path in contents.linked_files)
    writer.repeat_changed(contents)
    for path in contents.linked_folders:
        writer.link_entries(path, copies_notes=True)
    for path in contents.git_objects:
        writer.borrow_objects(path)
    for path in filter(paths.holds, shared):
        writer.replace_by_link(path)
    for parent in above:
        writer.link_entries(parent, copies_notes=False)
    for top, names in _linked_files_by_repository(contents).items():
        git.assume_unchanged(Path(writer.place_of(top)), names)
    for path, status in reversed(contents.entries.items()):
        if stat.S_ISDIR(status.st_mode) and not os.path.islink(place := writer.place_of(path)):
            with suppress(OSError):
                os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))
                os.chmod(place, stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IXUSR)


def _linked_files_by_repository(contents: Contents) -> dict[str, list[str]]:
    """Return the links that git would take for edits, below the top of each copied repository."""
    tops = [dirname(own) for own in map(dirname, contents.git_objects) if basename(own) == ".git"]
    return {
        top: [relpath(file, top) for file in contents.linked_files if is_under(file, (top,))]
        for top in tops
        if contents.linked_files
    }


class _Writer:
    def __init__(self, paths: CopyPaths, folder: str) -> None:
        self._paths = paths
        self._folder = folder

    def place_of(self, path: str) -> str:
        return self._folder + path.removeprefix(self._paths.drive)

    def add(self, path: str, status: os.stat_result, *, is_linked: bool = False) -> None:
        place = self.place_of(path)
        try:
            if stat.S_ISDIR(status.st_mode):
                os.mkdir(place)
            elif stat.S_ISLNK(status.st_mode):
                target = os.readlink(path)
                if os.path.isabs(target) and self._paths.inside(target) != target:
                    target = relpath(target, dirname(path))  # So each copy has its own target.
                os.symlink(target, place)
            elif stat.S_ISREG(status.st_mode) and not is_linked:
                shutil.copy2(path, place)
            else:
                self._link(path)
        except FileNotFoundError:
            pass  # Another program has just removed it.
        except PermissionError:
            self._link(path)

    def repeat_changed(self, contents: Contents) -> None:
        """Copy again each file that was written meanwhile, as a live database and its log are."""
        files = [
            path
            for path, status in contents.entries.items()
            if stat.S_ISREG(status.st_mode) and path not in contents.linked_files
        ]
        for _ in range(_MOST_ATTEMPTS):
            changed = [path for path in files if self._copy_if_changed(path, contents)]
            if not changed:
                return
            folders = set(map(dirname, changed))
            files = [path for path in files if dirname(path) in folders and not is_of_git(path)]

    def _copy_if_changed(self, path: str, contents: Contents) -> bool:
        try:
            before, now = contents.entries[path], os.lstat(path)
        except OSError:
            return False
        if (before.st_mtime_ns, before.st_size) == (now.st_mtime_ns, now.st_size):
            return False
        contents.entries[path] = now
        remove(self.place_of(path))
        self.add(path, now)
        return True

    def link_entries(self, folder: str, *, copies_notes: bool) -> None:
        """Make the folder hold links to the user's entries. `.gitignore` and the like are notes.

        A link to the folder itself would not match a pattern of git's that ends with a slash.
        """
        try:
            names = os.listdir(folder)
        except OSError:
            names = None
        if copies_notes and (names is None or len(names) > _MOST_LINKS_IN_A_FOLDER):
            self._link(folder)
            return
        os.makedirs(self.place_of(folder), exist_ok=True)
        for path in (join(folder, name) for name in sorted(names or ())[:_MOST_LINKS_IN_A_FOLDER]):
            with suppress(OSError):
                status = os.lstat(path)
                if copies_notes and stat.S_ISREG(status.st_mode):
                    self.add(path, status, is_linked=status.st_size > _LARGEST_NOTE)
                else:
                    self._link(path)

    def borrow_objects(self, objects: str) -> None:
        """Let the copied repository read the user's objects, and keep new ones to itself."""
        info = Path(self.place_of(objects), "info")
        info.mkdir(parents=True)
        (info.parent / "pack").mkdir()
        (info / "alternates").write_bytes(os.fsencode(objects) + b"\n")
        config = info.parents[1] / "config"
        if not config.is_symlink():
            with config.open("ab") as file:
                file.write(_GIT_CONFIG)

    def replace_by_link(self, path: str) -> None:
        place = self.place_of(path)
        # Behind a link, the place is the user's own already.
        if os.path.realpath(dirname(place)) == dirname(place):
            os.makedirs(dirname(place), exist_ok=True)
            remove(place)
            self._link(path)

    def _link(self, path: str) -> None:
        if not lexists(place := self.place_of(path)):
            with suppress(OSError):  # Windows lets only some users make links.
                os.symlink(path, place, target_is_directory=os.path.isdir(path))
