"""What runs inside a Dask worker. It outlives many runs, so it loads nothing of any project."""

import asyncio
import os
import pickle
import platform
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from typing import Any

_INSTALLERS = frozenset({"pip", "uv", "wheel"})
_SECONDS_TO_LEAVE = 30
_POLL_SECONDS = 0.5
_DIFFERENCES_SHOWN = 5

# They are kept here and not as results of tasks, which Dask may spill to disk or move away.
_deputies: dict[str, "Deputy"] = {}


@dataclass(frozen=True)
class Inventory:
    python: str
    packages: dict[str, str]

    def differences(self, theirs: "Inventory", shipped: frozenset[str]) -> str:
        """How a worker's differs from this one, in words. Empty if it does not."""
        if theirs.python != self.python:
            return f"it runs {theirs.python}, not {self.python}"
        names = sorted({*self.packages, *theirs.packages} - shipped - _INSTALLERS)
        found = [
            f"{name} is {there or 'missing'} there and {here or 'missing'} here"
            for name in names
            if (there := theirs.packages.get(name)) != (here := self.packages.get(name))
        ]
        more = len(found) - _DIFFERENCES_SHOWN
        return "; ".join(found[:_DIFFERENCES_SHOWN]) + f"; and {more} more" * (more > 0)


def name_of(distribution: Distribution) -> str:
    return re.sub(r"[-_.]+", "-", distribution.name or "").lower()


def inventory() -> Inventory:
    python = f"{platform.python_implementation()} {platform.python_version()}"
    # What lies in the folder that a process was started from is not installed.
    path = [entry for entry in sys.path if entry not in ("", os.getcwd())]
    found = reversed(list(distributions(path=path)))  # The first on the path is the one in use.
    return Inventory(
        f"{python} on {sys.platform} {platform.machine()}",
        {name_of(it): it.version for it in found},
    )


class Deputy:
    """A process that works for one run, and cleans up after itself when its input closes.

    That happens when it is dismissed, and when the Dask worker dies.
    """

    def __init__(self, module: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def send(self, message: bytes) -> None:
        assert self._process.stdin is not None
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def ask(self, question: bytes) -> bytes:
        assert self._process.stdout is not None
        try:
            self.send(question)
            answer: bytes = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ChildProcessError("its mregtest process ended; see the worker's log") from None
        return answer

    def dismiss(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(_SECONDS_TO_LEAVE)
        except subprocess.TimeoutExpired:
            self._process.kill()  # Its janitors then clean up.
            self._process.wait()


def start(key: str, module: str, opening: bytes) -> None:
    """Start a deputy that lives as long as this worker holds the calling task, `key`."""
    from distributed import get_worker

    deputy = _deputies[key] = Deputy(module)
    threading.Thread(target=_dismiss_when_released, args=(get_worker(), key), daemon=True).start()
    deputy.send(opening)


def _dismiss_when_released(worker: Any, key: str) -> None:
    """Wait until Dask drops the task, as it does when the client has gone."""
    while key in worker.state.tasks and worker.status.name != "closed":
        time.sleep(_POLL_SECONDS)
    _dismiss(key)


def ask(key: str, question: bytes) -> bytes:
    if (deputy := _deputies.get(key)) is None:
        raise ChildProcessError("Dask moved its work away")
    return deputy.ask(question)


async def dismiss(key: str) -> None:
    await asyncio.to_thread(_dismiss, key)  # The worker's event loop must keep beating.


def _dismiss(key: str) -> None:
    if deputy := _deputies.pop(key, None):
        deputy.dismiss()
