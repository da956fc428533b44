"""The cleanup process, which removes what a command leaves behind however the command ends.

It reads lines from a pipe that say what there is to remove, and acts once the pipe closes. The
system closes it even if the controller is killed.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from mregtest.engine.folders import remove
from mregtest.engine.processes import OWN_GROUP, Descendants, kill_group
from mregtest.engine.worker_folder import running_pid

WORKERS_FOLDER = "workers"  # In the workspace.


class CleanupProcess:
    """The controller's end of the cleanup process. Any thread may call it."""

    def __init__(self, workspace: str) -> None:
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, workspace],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # Some may be lent.
            **OWN_GROUP,
        )
        assert self._process.stdin is not None
        self._pipe = self._process.stdin

    def add_worker(self, worker_dir: str, pid: int) -> None:
        """Have a worker killed at the end, with the child that it is running then."""
        self._send("worker", worker_dir, pid)

    def add_folder(self, path: str, *, is_locked: bool = False) -> None:
        """Have a folder or file removed at the end."""
        self._send("locked folder" if is_locked else "folder", path, None)

    def forget(self, path: str) -> None:
        """Take back a worker or a folder, since the controller has dealt with it."""
        self._send("done", path, None)

    def finish(self) -> None:
        """Clean up now, and wait until that is done."""
        with self._lock, suppress(OSError):
            self._pipe.close()
        self._process.wait()

    def _send(self, *message: object) -> None:
        with self._lock:
            if not self._pipe.closed:
                self._pipe.write(json.dumps(message).encode() + b"\n")
                self._pipe.flush()


def _clean_up_at_end_of_input(workspace: str) -> None:
    pending: dict[str, tuple[str, Any]] = {}
    for line in sys.stdin.buffer:
        with suppress(ValueError):  # The last line of a killed controller may be cut short.
            kind, path, pid = json.loads(line)
            pending[path] = kind, pid
    for path, (kind, pid) in pending.items():
        if kind == "worker":
            for leader in filter(None, (running_pid(path), pid)):
                kill_group(leader)
    Descendants().kill(os.path.join(workspace, WORKERS_FOLDER))
    for path, (kind, _) in pending.items():
        if kind == "folder":
            remove(path)
        elif kind == "locked folder":
            _remove_unless_taken(path)
    remove(workspace)


def _remove_unless_taken(path: str) -> None:
    """Remove a locked folder, unless another command has taken it since the controller died."""
    from filelock import FileLock, Timeout  # It is slow to import, and seldom needed.

    with suppress(Timeout), FileLock(f"{path}.lock", blocking=False):
        remove(path)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    _clean_up_at_end_of_input(sys.argv[1])
