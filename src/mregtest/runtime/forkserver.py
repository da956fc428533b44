"""A parent that forks a child for each request, and never changes between them."""

import gc
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from mregtest.runtime.channel import Channel
from mregtest.runtime.freezing import freeze

if sys.platform != "win32":
    from os import fstat, ftruncate, killpg, lseek, setpgid, waitpid, waitstatus_to_exitcode

    from mregtest.runtime.real import listdir

    def _descriptors() -> dict[int, os.stat_result]:
        found = {}
        for name in listdir("/dev/fd"):
            with suppress(OSError):
                found[int(name)] = fstat(int(name))
        return found

    def _has_children() -> bool:
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except (ChildProcessError, AttributeError):
            return False
        return True

    def can_fork() -> bool:
        """Threads do not survive a fork, and children would share sockets and processes."""
        sockets = any(stat.S_ISSOCK(it.st_mode) for it in _descriptors().values())
        return threading.active_count() == 1 and not sockets and not _has_children()

    def serve(channel: Channel, fork: Callable[[], int]) -> bool:
        """Returns True in each child, and False in the parent once the controller is done.

        The child reads its own request, so every child starts from the same heap.
        """
        files = [
            (descriptor, lseek(descriptor, 0, os.SEEK_CUR), None if it.st_nlink else it.st_size)
            for descriptor, it in _descriptors().items()
            if stat.S_ISREG(it.st_mode)
        ]
        gc.collect()
        freeze()  # Collections in a child would otherwise touch, and so copy, every page.
        channel.send("ready", True)
        while channel.wait():
            child = fork()
            if child == 0:
                channel.adopt()
                setpgid(0, 0)
                _rewind(files)
                return True
            status = waitpid(child, 0)[1]
            with suppress(OSError):
                killpg(child, signal.SIGKILL)
            channel.send("end", waitstatus_to_exitcode(status))
        return False

    def _rewind(files: list[tuple[int, int, int | None]]) -> None:
        """Children share the parent's file positions, and nameless files such as pytest's."""
        for descriptor, position, size in files:
            with suppress(OSError):
                lseek(descriptor, position, os.SEEK_SET)
                if size is not None:
                    ftruncate(descriptor, size)

else:

    def can_fork() -> bool:
        return False

    def serve(channel: Channel, fork: Callable[[], int]) -> bool:
        raise OSError("this system cannot fork")
