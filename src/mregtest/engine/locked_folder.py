"""A temporary folder whose path is the same in every command. One holder has it at a time."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from mregtest.engine.cleanup import CleanupProcess
from mregtest.engine.folders import remove


@contextmanager
def locked_folder(
    stem: str, cleanup: CleanupProcess, *, wait: Callable[[], None] | None = None
) -> Iterator[str]:
    """Yield an empty folder, named by the stem and three digits, and remove it afterwards.

    With `wait`, which is called between attempts, the number is 0. Otherwise it is the first
    free one from 1 on.
    """
    for number in itertools.repeat(0) if wait else itertools.count(1):
        path = f"{stem}{number:03}"
        # One thread may take the lock and another release it.
        lock = FileLock(f"{path}.lock", blocking=False, thread_local=False)
        with suppress(Timeout):
            lock.acquire()
            break
        if wait:
            wait()
    try:
        cleanup.add_folder(path, is_locked=True)
        remove(path)
        os.mkdir(path)
        yield path
    finally:
        remove(path)
        cleanup.forget(path)
        # Lock files would otherwise pile up. Whoever was waiting sees that this one is gone.
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()
