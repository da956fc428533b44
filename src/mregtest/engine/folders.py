"""Removes, saves and resets the temporary folders in which the user's code runs."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from os.path import join

# By its path below a folder: each entry's mode, size, and times of modification and of change.
_Listing = dict[str, tuple[int, int, int, int]]


def remove(path: str) -> None:
    """Remove a file or a tree, even one that a test made read-only."""
    if not _is_folder(path):
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):
        os.chmod(path, stat.S_IRWXU)
        for folder, folders, files in os.walk(path):
            for entry in (join(folder, name) for name in folders + files):
                if not os.path.islink(entry):
                    os.chmod(entry, stat.S_IRWXU)
        shutil.rmtree(path, ignore_errors=True)


def copy_tree(source: str, target: str) -> None:
    """Copy a folder with its modes and times, and with its links as links."""
    _copy_entries(source, target, _listing(source))


class SavedFolder:
    """A folder of mregtest's own that can be reset to what it is now. `saved` is a copy of it."""

    def __init__(self, path: str, saved: str) -> None:
        self._path, self._saved = path, saved
        self._listing = _listing(path)

    @property
    def folders(self) -> list[str]:
        modes = ((name, mode) for name, (mode, *_) in self._listing.items())
        return [join(self._path, name) for name, mode in modes if stat.S_ISDIR(mode)]

    def differs(self) -> bool:
        return _listing(self._path) != self._listing

    def reset(self) -> None:
        found = _listing(self._path)
        if found == self._listing:
            return
        changed = [name for name, status in self._listing.items() if found.get(name) != status]
        for name in changed:
            if _is_folder(path := join(self._path, name)) and name in found:
                os.chmod(path, stat.S_IRWXU)
        for name in found.keys() - self._listing.keys():
            with suppress(NotADirectoryError):
                remove(join(self._path, name))
        _copy_entries(self._saved, self._path, changed)
        self._listing = _listing(self._path)


def _listing(top: str) -> _Listing:
    """Return the entries of a tree, each folder before what it holds. Links are not followed."""
    found: _Listing = {}

    def add(name: str, path: str) -> None:
        with suppress(FileNotFoundError):
            status = os.lstat(path)
            found[name] = status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if stat.S_ISDIR(status.st_mode):
                if status.st_mode & 0o500 != 0o500:
                    os.chmod(path, stat.S_IRWXU)
                prefix = name and name + os.sep
                for child in os.listdir(path):
                    add(prefix + child, path + os.sep + child)

    add("", top)
    return found


def _copy_entries(source: str, target: str, names: Iterable[str]) -> None:
    folders = []
    for name in names:
        old, new = (join(top, name).rstrip(os.sep) for top in (source, target))
        with suppress(FileNotFoundError):
            mode = os.lstat(old).st_mode
            if stat.S_ISDIR(mode):
                folders.append((old, new))
                if not _is_folder(new):
                    remove(new)
                    os.mkdir(new)
            elif stat.S_ISLNK(mode):
                remove(new)
                os.symlink(os.readlink(old), new)
            elif stat.S_ISREG(mode):  # A socket or a pipe has no content.
                _make_way_for_file(new)
                shutil.copy2(old, new)
    for old, new in reversed(folders):
        shutil.copystat(old, new)


def _make_way_for_file(path: str) -> None:
    """Remove what is at the path, unless it is a plain file, which a fork server may have open."""
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
            os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
        else:
            remove(path)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
