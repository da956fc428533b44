"""The functions that run inside a Dask worker.

A Dask worker outlives many runs, so it must load no code of any project. These functions pass the
work, still pickled, to a runner: a child process that lives for one run (see `runner_process`).
"""

import asyncio
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

_SECONDS_TO_EXIT = 30
_POLL_SECONDS = 0.5


class _RunnerProcess:
    """A runner, as its Dask worker sees it.

    It cleans up and exits when its input closes, which also happens if the Dask worker dies.
    """

    def __init__(self, module: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._lock = threading.Lock()

    def ask(self, request: bytes) -> bytes:
        """Send one request, and wait for its answer."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        try:
            with self._lock:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                answer: bytes = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ChildProcessError("its mregtest process ended; see the worker's log") from None
        return answer

    def stop(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            self._process.kill()  # The cleanup processes of its workspaces then remove its files.
            self._process.wait()


# Runners are kept here and not as results of tasks, which Dask may spill to disk or move away.
_runners: dict[str, _RunnerProcess] = {}


def start_runner(key: str, module: str, archive: bytes) -> bytes:
    """Start a runner on the project in `archive`, and return its first answer.

    `key` is that of the calling task. The runner lives as long as this worker holds that task.
    """
    from distributed import get_worker  # It is an optional dependency.

    runner = _runners[key] = _RunnerProcess(module)
    threading.Thread(target=_stop_when_released, args=(get_worker(), key), daemon=True).start()
    return runner.ask(archive)


def run_order(key: str, order: bytes) -> bytes:
    """Have the runner that `key` names run one order, and return its answer."""
    if (runner := _runners.get(key)) is None:
        raise ChildProcessError("Dask moved its work away")
    return runner.ask(order)


async def stop_runner(key: str) -> None:
    """Stop a runner without blocking the worker's event loop, which must go on answering."""
    await asyncio.to_thread(_stop, key)


def _stop_when_released(worker: Any, key: str) -> None:
    """Stop a runner once Dask drops its task, as it does when the client has gone."""
    while key in worker.state.tasks and worker.status.name != "closed":
        time.sleep(_POLL_SECONDS)
    _stop(key)


def _stop(key: str) -> None:
    if runner := _runners.pop(key, None):
        runner.stop()
