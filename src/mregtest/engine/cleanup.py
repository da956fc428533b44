"""Cleans up after a controller, however it ends. It runs as a process of its own.

It reads what to undo from standard input, and acts when that pipe closes.
"""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Container
from contextlib import suppress
from typing import Any

from mregtest.engine.protection.undo import UndoLog

_SWEEPS = 20

UNDO_FOLDER = "undo"  # In the workspace. It holds a folder for each run that has changed files.

# Keeps the Ctrl-C that stops the controller from reaching a process that it started.
OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"start_new_session": True}


def kill_tree(pid: int) -> None:
    """End a process of ours that leads its own group."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def kill_marked(workers_dir: str, spare: Container[int] = ()) -> None:
    """End the processes that left their group. On Linux their environment still names its desk."""
    mark = os.fsencode(f"MREGTEST_WORKER_DIR={workers_dir}")
    for _ in range(_SWEEPS if os.path.isdir("/proc/self") else 0):
        found = False
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as variables:
                if pid not in spare and mark in variables.read():
                    os.kill(pid, signal.SIGKILL)
                    found = True
        if not found:
            return


def remove(path: str) -> None:
    """Remove a file or a tree, even one that a test made read-only."""
    if os.path.islink(path) or not os.path.isdir(path):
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


def _copy_file(source: str, target: str) -> None:
    if os.path.islink(source) or os.path.isfile(source):  # Not a socket or a pipe.
        shutil.copy2(source, target, follow_symlinks=False)


def _signature(path: str) -> tuple[int, int, int]:
    status = os.lstat(path)
    return status.st_mode, status.st_size, status.st_mtime_ns


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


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
        _copy_file(source, target)


def _running_child(worker_dir: str) -> int | None:
    with (
        suppress(OSError, ValueError, IndexError),
        open(os.path.join(worker_dir, "status")) as status,
    ):
        return int(status.read().split()[0])
    return None


def _watch(workspace: str) -> None:
    chores: dict[str, list[Any]] = {}
    for line in sys.stdin.buffer:
        with suppress(ValueError):  # The last line of a killed controller may be cut short.
            name, *chore = json.loads(line)
            chores[name] = chore
    pending = [chore for chore in chores.values() if chore]
    for kind, *details in pending:
        if kind == "worker":
            for pid in filter(None, (_running_child(details[1]), details[0])):
                kill_tree(pid)
    kill_marked(os.path.join(workspace, "workers"))
    is_restored = _restore_files(os.path.join(workspace, UNDO_FOLDER))
    for kind, *details in pending:
        if kind == "remove":
            remove(details[0])
    if is_restored:
        remove(workspace)


def _restore_files(logs: str) -> bool:
    """Undo the runs that were cut short, the latest first. Return False if that failed."""
    is_restored = True
    for name in sorted(os.listdir(logs), reverse=True):
        try:
            UndoLog.load(os.path.join(logs, name)).restore()
        except OSError:
            is_restored = False
    return is_restored


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    _watch(sys.argv[1])
