"""Saves files before a run changes them, and puts them back afterwards.

The log is kept on disk, so that the clean-up process can finish the job if the controller is
killed. Putting files back may itself be interrupted and started again.
"""

import filecmp
import json
import os
import shutil
import stat
from contextlib import suppress
from os.path import dirname, join, realpath
from typing import NamedTuple

_LOG_NAME = "log"

Signature = list[int]  # Tells one state of a path from another. Empty for a missing path.


class _Original(NamedTuple):
    """What was at a path before the run changed it."""

    copy: str  # Unused for a folder, whose entries are saved one by one.
    mode: int
    owner: int
    group: int
    inode: int
    accessed_ns: int
    modified_ns: int


def _status(path: str) -> os.stat_result | None:
    """Return the status of a path. It counts as missing once a folder above it is a link."""
    try:
        return os.lstat(path) if realpath(dirname(path)) == dirname(path) else None
    except (FileNotFoundError, NotADirectoryError):
        return None


def _signature(path: str) -> Signature:
    status = _status(path)
    if status is None:
        return []
    if stat.S_ISDIR(status.st_mode):
        return [status.st_ino, status.st_mode]
    return [status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns]


class UndoLog:
    """The original state of each path that one run has changed."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._originals: dict[str, _Original | None] = {}  # None: the path did not exist.
        self._as_left: dict[str, Signature] = {}
        self._copies = 0

    @classmethod
    def load(cls, folder: str) -> "UndoLog":
        """Read the log that another process wrote."""
        log = cls(folder)
        with suppress(FileNotFoundError), open(join(folder, _LOG_NAME), "rb") as lines:
            for line in lines:
                if line.endswith(b"\n"):  # A killed process may leave half a line.
                    log._apply(*json.loads(line))
        return log

    def __bool__(self) -> bool:
        return bool(self._originals)

    def is_new(self, path: str) -> bool:
        """Return True if the path did not exist when the run began."""
        if path in self._originals:
            return self._originals[path] is None
        return not os.path.lexists(path)

    def holds_only_temporary_files(self) -> bool:
        """Return True if all that the run did was to create files and remove them again."""
        return all(self.is_new(path) and not os.path.lexists(path) for path in self._originals)

    def save(self, path: str) -> None:
        """Note that the run is about to change this path."""
        if path not in self._originals or self._was_edited(path):
            self._record("original", path, self._copy(path))
        elif path in self._as_left:
            self._record("left", path, None)

    def note_created(self, path: str) -> None:
        """Note that the run has created this path without announcing it."""
        if path not in self._originals:
            self._record("original", path, None)

    def note_finished(self, path: str) -> None:
        """Note that the run has finished with this path, so that a later change is the user's."""
        self._record("left", path, _signature(path))

    def _was_edited(self, path: str) -> bool:
        return path in self._as_left and _signature(path) != self._as_left[path]

    def _copy(self, path: str) -> _Original | None:
        status = _status(path)
        if status is None:
            return None
        self._copies += 1
        copy = join(self.folder, str(self._copies))
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            os.makedirs(self.folder, exist_ok=True)
            shutil.copy2(path, copy, follow_symlinks=False)
        identity = status.st_mode, status.st_uid, status.st_gid, status.st_ino
        return _Original(copy, *identity, status.st_atime_ns, status.st_mtime_ns)

    def _record(self, kind: str, path: str, value: _Original | Signature | None) -> None:
        os.makedirs(self.folder, exist_ok=True)
        with open(join(self.folder, _LOG_NAME), "a", encoding="ascii") as log:
            log.write(json.dumps([kind, path, value]) + "\n")
        self._apply(kind, path, value)

    def _apply(self, kind: str, path: str, value: _Original | Signature | None) -> None:
        self._as_left.pop(path, None)
        if kind == "original":
            self._originals[path] = None if value is None else _Original._make(value)
        elif isinstance(value, list):
            self._as_left[path] = value

    def restore(self) -> None:
        """Put back every path that the user has not edited since, then delete the log.

        If a path cannot be put back, the others still are. The first OSError is then raised, and
        the log and its copies are kept.
        """
        paths = sorted(path for path in self._originals if not self._was_edited(path))
        # A half-restored file must not pass for the user's edit if this is started again.
        for path in self._as_left.keys() & paths:
            with suppress(OSError):
                self._record("left", path, None)
        errors: list[OSError] = []
        for step, order in (
            (_clear_file, paths),
            (_clear_folder, paths[::-1]),
            (_restore_content, paths),
            (_restore_attributes, paths[::-1]),
        ):
            for path in order:
                try:
                    step(path, self._originals[path])
                except OSError as error:
                    errors.append(error)
        if errors:
            raise errors[0]
        if self._originals:
            os.unlink(join(self.folder, _LOG_NAME))
            shutil.rmtree(self.folder, ignore_errors=True)
        self._originals, self._as_left = {}, {}


def _clear_file(path: str, original: _Original | None) -> None:
    """Remove a file or link that was not there before, and make a folder writable."""
    status = _status(path)
    if status is None:
        return
    if stat.S_ISDIR(status.st_mode):
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            with suppress(PermissionError):  # It is another user's, so the run changed nothing.
                os.chmod(path, status.st_mode | stat.S_IRWXU)
    elif original is None or not _is_same_file(path, status, original):
        if os.name == "nt":
            os.chmod(path, stat.S_IWRITE)  # Windows does not remove a read-only file.
        os.unlink(path)


def _is_same_file(path: str, status: os.stat_result, original: _Original) -> bool:
    if stat.S_IFMT(status.st_mode) != stat.S_IFMT(original.mode):
        return False
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path) == os.readlink(original.copy)
    return status.st_ino == original.inode


def _clear_folder(path: str, original: _Original | None) -> None:
    """Remove a folder that was not there before, unless the user has put something in it."""
    status = _status(path)
    is_folder = status is not None and stat.S_ISDIR(status.st_mode)
    if is_folder and not (original and stat.S_ISDIR(original.mode)) and not os.listdir(path):
        os.rmdir(path)


def _restore_content(path: str, original: _Original | None) -> None:
    if original is None:
        return
    if stat.S_ISDIR(original.mode):
        os.makedirs(path, exist_ok=True)
    elif not os.path.lexists(path):
        os.makedirs(dirname(path), exist_ok=True)
        if stat.S_ISFIFO(original.mode):
            os.mkfifo(path)
        elif stat.S_ISREG(original.mode) or stat.S_ISLNK(original.mode):
            shutil.copy2(original.copy, path, follow_symlinks=False)
    elif stat.S_ISREG(original.mode):
        if not os.access(path, os.R_OK):
            os.chmod(path, original.mode)
        filecmp.clear_cache()
        if not filecmp.cmp(original.copy, path, shallow=False):
            if not os.access(path, os.W_OK):
                os.chmod(path, original.mode | stat.S_IWUSR)
            shutil.copyfile(original.copy, path)  # In place, so that its hard links follow.


def _restore_attributes(path: str, original: _Original | None) -> None:
    status = _status(path)
    if original is None or status is None or stat.S_ISLNK(status.st_mode):
        return
    # Only its owner may set these on a file, though others may be allowed to write or remove it.
    with suppress(PermissionError):
        if status.st_mode != original.mode:
            os.chmod(path, original.mode)
        if status.st_mtime_ns != original.modified_ns:
            os.utime(path, ns=(original.accessed_ns, original.modified_ns))
        if (status.st_uid, status.st_gid) != (original.owner, original.group):
            os.chown(path, original.owner, original.group)
