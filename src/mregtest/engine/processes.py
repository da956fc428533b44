"""Ends the processes that mregtest started, and all that those started in turn."""

import os
import signal
import subprocess
import sys
from collections.abc import Container
from contextlib import suppress
from typing import Any

import psutil

from mregtest.worker.protocol import WORKER_DIR_VARIABLE

# A process may start another while it is being killed, so the search is repeated.
_MOST_SEARCHES = 20

# Arguments for `Popen`. They keep the Ctrl-C that stops the controller from reaching the child.
OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"start_new_session": True}


def kill_group(pid: int) -> None:
    """Kill a process that leads its own group, and the rest of that group."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        return
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for process in (*leader.children(recursive=True), leader):
            with suppress(psutil.Error):
                process.kill()


class Descendants:
    """Finds the processes that descend from workers, by a variable that they inherited.

    So it also finds those that left their group, such as a daemon. Any thread may call it.
    """

    def __init__(self, *, skips_older: bool = False) -> None:
        """If it `skips_older`, the processes that exist now are never looked at."""
        # To read every process's environment after each run would cost as much as a small test.
        self._older = frozenset(psutil.pids() if skips_older else ())

    def kill(self, folder: str, spare: Container[int] = ()) -> None:
        """Kill those of each worker whose own folder is, or is under, `folder`."""
        for _ in range(_MOST_SEARCHES):
            is_any_left, pids = False, frozenset(psutil.pids())
            self._older &= pids  # The id of one that has ended may be given again.
            for pid in pids - self._older:
                with suppress(psutil.Error, OSError):
                    process = psutil.Process(pid)
                    worker_dir = process.environ().get(WORKER_DIR_VARIABLE, "")
                    if pid not in spare and worker_dir.startswith(folder):
                        process.kill()
                        is_any_left = True
            if not is_any_left:
                return
