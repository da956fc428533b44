"""The fork server: a worker that pauses at its fork point, and forks a child for each request.

The imports up to that point are paid for once. The parent never changes between requests, so
every child starts from the same state.
"""

import gc
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from mregtest.interpreter.garbage_collector import freeze
from mregtest.interpreter.real import getcwd, listdir
from mregtest.worker.channel import Channel

if sys.platform != "win32":
    # These are bound now, so that the user's mocks of `os` do not reach them.
    from os import chdir, fstat, ftruncate, killpg, lseek, setpgid, waitpid, waitstatus_to_exitcode


class _OpenFile(NamedTuple):
    """A file that the parent has open, as it was at the fork point."""

    descriptor: int
    position: int
    size: int | None  # Given only for a file with no name, such as pytest's captured output.


class ForkServer:
    """Forks a child for each request of the controller, one at a time, once `serve` is called."""

    def __init__(self, channel: Channel, fork: Callable[[], int]) -> None:
        self.is_serving = False  # While this holds, a fork is the server's and not the user's.
        self.is_child = False
        self._channel = channel
        self._fork = fork

    def serve(self) -> None:
        """Serve requests. Call it only if `can_fork()`.

        The call returns in each child, with `is_child` set, and in the parent once the controller
        is done. A child reads its own request, so that the parent's heap stays as it is.
        """
        assert sys.platform != "win32"
        self.is_serving = True
        open_files, folder = _open_files(), getcwd()
        gc.collect()
        freeze()  # Collections in a child would otherwise touch, and so copy, every page.
        self._channel.send("ready", True)
        while self._channel.wait():
            child = self._fork()
            if child == 0:
                chdir(folder)  # An earlier child may have removed it, and it was made again.
                self._become_child(open_files)
                return
            self._channel.send("end", _wait_for(child))

    def _become_child(self, open_files: list[_OpenFile]) -> None:
        assert sys.platform != "win32"
        self._channel.adopt()
        setpgid(0, 0)  # In a group of its own, it can be killed along with all that it starts.
        for file in open_files:
            _rewind(file)
        self.is_serving = False
        self.is_child = True


def can_fork() -> bool:
    """Return True if this process can be a fork server as it is now.

    Threads do not survive a fork, and the children would share its sockets and its subprocesses.
    """
    if sys.platform == "win32":
        return False
    has_sockets = any(stat.S_ISSOCK(status.st_mode) for status in _descriptors().values())
    return threading.active_count() == 1 and not has_sockets and not _has_subprocesses()


def _has_subprocesses() -> bool:
    assert sys.platform != "win32"
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has `waitid` only from Python 3.13 on.
        return False
    return True


def _descriptors() -> dict[int, os.stat_result]:
    """Return the status of each open file descriptor."""
    assert sys.platform != "win32"
    statuses = {}
    for name in listdir("/dev/fd"):
        with suppress(OSError):  # The listing includes its own descriptor, which is closed by now.
            statuses[int(name)] = fstat(int(name))
    return statuses


def _open_files() -> list[_OpenFile]:
    assert sys.platform != "win32"
    files = []
    for descriptor, status in _descriptors().items():
        if stat.S_ISREG(status.st_mode):
            size = None if status.st_nlink else status.st_size
            files.append(_OpenFile(descriptor, lseek(descriptor, 0, os.SEEK_CUR), size))
    return files


def _rewind(file: _OpenFile) -> None:
    """Undo what an earlier child did to a file, since all children share the parent's."""
    assert sys.platform != "win32"
    with suppress(OSError):
        lseek(file.descriptor, file.position, os.SEEK_SET)
        if file.size is not None:
            ftruncate(file.descriptor, file.size)


def _wait_for(child: int) -> int:
    """Return the child's exit code once it has ended, and kill the processes that it left."""
    assert sys.platform != "win32"
    _, status = waitpid(child, 0)
    with suppress(OSError):
        killpg(child, signal.SIGKILL)
    return waitstatus_to_exitcode(status)
