"""What runs inside a Dask worker. It outlives many runs, so it loads nothing of any project."""

import asyncio
import os
import pickle
import platform
import re
import subprocess
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from typing import Any

_INSTALLERS = frozenset({"pip", "uv", "wheel"})
_SECONDS_TO_LEAVE = 30
_DIFFERENCES_SHOWN = 5

_deputies: "weakref.WeakValueDictionary[str, Deputy]" = weakref.WeakValueDictionary()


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

    That happens when it is dismissed, when the Dask worker dies, and when Dask drops this
    object because the client has gone.
    """

    def __init__(self, key: str, module: str, opening: bytes) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.dismiss = weakref.finalize(self, _dismiss, self._process)
        _deputies[key] = self
        self._send(opening)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask moves results off a retiring worker, but a process stays behind."""
        return type(None), ()

    def _send(self, message: bytes) -> None:
        assert self._process.stdin is not None
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def ask(self, question: bytes) -> bytes:
        assert self._process.stdout is not None
        try:
            self._send(question)
            answer: bytes = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ChildProcessError("its mregtest process ended; see the worker's log") from None
        return answer


def ask(deputy: Deputy | None, question: bytes) -> bytes:
    if deputy is None:
        raise ChildProcessError("Dask moved its work away")
    return deputy.ask(question)


async def dismiss(key: str) -> None:
    if deputy := _deputies.pop(key, None):
        await asyncio.to_thread(deputy.dismiss)  # The worker's event loop must keep beating.


def _dismiss(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin is not None
    with suppress(OSError):
        process.stdin.close()
    try:
        process.wait(_SECONDS_TO_LEAVE)
    except subprocess.TimeoutExpired:
        process.kill()  # Its janitors then clean up.
        process.wait()
