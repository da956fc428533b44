"""Removes and copies the temporary folders in which the user's code has run."""

import os
import shutil
import stat
from contextlib import suppress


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
            for entry in (os.path.join(folder, name) for name in folders + files):
                if not os.path.islink(entry):
                    os.chmod(entry, stat.S_IRWXU)
        shutil.rmtree(path, ignore_errors=True)


def mirror(source: str, target: str) -> None:
    """Make `target` what `source` is, touching only what differs. A missing source removes it."""
    if not os.path.lexists(source):
        remove(target)
    elif _is_folder(source):
        if not _is_folder(target):
            remove(target)
            os.makedirs(target)
        for name in {*os.listdir(source), *os.listdir(target)}:
            mirror(os.path.join(source, name), os.path.join(target, name))
    elif not os.path.lexists(target) or _signature(source) != _signature(target):
        remove(target)
        if os.path.islink(source) or os.path.isfile(source):  # A socket or a pipe has no content.
            shutil.copy2(source, target, follow_symlinks=False)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _signature(path: str) -> tuple[int, int, int]:
    status = os.lstat(path)
    return status.st_mode, status.st_size, status.st_mtime_ns
