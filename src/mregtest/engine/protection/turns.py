"""Lets the runs of a project go side by side, or one of them alone. It holds between commands."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

if sys.platform == "win32":
    import tempfile

    import filelock
    from blake3 import blake3

    @contextmanager
    def _locked(root: Path, *, alone: bool) -> Iterator[Callable[[], bool]]:
        name = f"mregtest-{blake3(os.fsencode(root)).hexdigest(8)}.lock"
        lock = filelock.ReadWriteLock(Path(tempfile.gettempdir(), name), is_singleton=False)
        try:
            (lock.acquire_write if alone else lock.acquire_read)(blocking=False)
            yield lambda: alone
        except filelock.Timeout:
            raise BlockingIOError from None
        finally:
            lock.close()

else:
    import fcntl

    @contextmanager
    def _locked(root: Path, *, alone: bool) -> Iterator[Callable[[], bool]]:
        """Lock the project's folder itself, which leaves no file behind."""
        descriptor = os.open(root, os.O_RDONLY)

        @cache
        def become_alone() -> bool:
            # A failure loses the shared lock too, but the run is then stopped.
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            return False

        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            yield become_alone
        finally:
            os.close(descriptor)


class Turns:
    """A readers-writer lock on a project, in which a run that goes alone is the writer."""

    def __init__(self, pause: Callable[[], None]) -> None:
        """`pause` is called between attempts, and may raise to give up."""
        self._pause = pause
        self._queue = threading.Lock()  # Held while waiting, so that later runs cannot overtake.
        self._thread_alone: int | None = None

    @contextmanager
    def taking(self, root: Path, *, alone: bool) -> Iterator[Callable[[], bool]]:
        """Wait for a turn, and yield a function that makes it a turn alone if it can.

        A thread that is alone already stays so, since one run may start others.
        """
        if self._thread_alone == threading.get_ident():
            yield lambda: True
            return
        with ExitStack() as held:
            with self._queue:
                while True:
                    with suppress(BlockingIOError):
                        become_alone = held.enter_context(_locked(root, alone=alone))
                        break
                    self._pause()
            if alone:
                self._thread_alone = threading.get_ident()
                held.callback(setattr, self, "_thread_alone", None)
            yield become_alone
