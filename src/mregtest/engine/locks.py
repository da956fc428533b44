"""Locks between threads and processes alike. The system frees them when their holder dies."""

import os
import sys

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _is_current(descriptor: int, path: str) -> bool:
        return True

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _is_current(descriptor: int, path: str) -> bool:
        """Its last holder may have removed the file between our open and our lock."""
        return os.fstat(descriptor).st_ino == os.stat(path).st_ino


class FileLock:
    def __init__(self, path: str, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor

    @classmethod
    def attempt(cls, path: str) -> "FileLock | None":
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            _take(descriptor)
            if _is_current(descriptor, path):
                return cls(path, descriptor)
        except (BlockingIOError, PermissionError, FileNotFoundError):
            pass
        os.close(descriptor)
        return None

    def release(self) -> None:
        if sys.platform != "win32":
            os.unlink(self._path)
        os.close(self._descriptor)
