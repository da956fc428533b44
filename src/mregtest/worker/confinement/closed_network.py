"""Refuses the connections of a worker and of its Python children while a cassette plays.

The worker keeps a file in its own folder for as long as the cassette plays. Its first line is the
worker's process id, and each process adds a line for each connection that it was refused.

A Python that lacks mregtest loads this module too, so it needs only the standard library.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import O_APPEND, O_WRONLY, close, kill, putenv, remove, unsetenv, write
from os import open as open_descriptor
from typing import Any, NamedTuple

from mregtest.interpreter import audit_hook, real

# Marks a process that was started under a cassette. It stays offline if it outlives the call.
OFFLINE_VARIABLE = "MREGTEST_OFFLINE"

_REFUSAL = "mregtest refuses connections while a cassette plays"


class NetworkClosed(ConnectionRefusedError):
    """Raised in place of opening a connection while a cassette plays."""


class Refusal(NamedTuple):
    """A connection that was refused: where it was to go, and whether a child process made it."""

    target: str
    in_child: bool


class _Network:
    """Refuses this process's connections and name look-ups, through Python's audit events."""

    def __init__(self) -> None:
        self._file = ""
        self._offline = False

    def install(self, worker_dir: str) -> None:
        """Start to watch sockets. `worker_dir` is the folder of this process's worker."""
        if self._file:
            return
        self._file = os.path.join(worker_dir, "offline")
        self._offline = OFFLINE_VARIABLE in os.environ
        for event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
            audit_hook.listen(event, self._on_connect)
        audit_hook.listen("socket.getaddrinfo", self._on_lookup)
        # Clients call this one just to choose a proxy, and carry on when it fails.
        audit_hook.listen("socket.gethostbyname", partial(self._on_lookup, counts=False))

    @contextmanager
    def network_closed(self, refusals: list[Refusal]) -> Iterator[None]:
        """Refuse connections inside the block, and add them to `refusals` when it ends."""
        worker = real.getpid()
        with real.open(self._file, "wb") as file:
            file.write(b"%d\n" % worker)
        self._offline = True
        putenv(OFFLINE_VARIABLE, "1")
        try:
            yield
        finally:
            if real.getpid() == worker:
                self._offline = False
                unsetenv(OFFLINE_VARIABLE)
                for line in self._lines()[1:]:
                    process, _, target = line.partition(" ")
                    refusals.append(Refusal(target, in_child=process != str(worker)))
                remove(self._file)

    def is_offline(self) -> bool:
        """Return True if this process may not connect, even if it is older than the call."""
        if self._offline:
            return True
        lines = self._lines()
        return bool(lines) and _is_running(int(lines[0]))

    def report(self, target: str) -> None:
        """Tell the worker that this process was refused `target`, unless the call is over."""
        with suppress(OSError):
            descriptor = open_descriptor(self._file, O_WRONLY | O_APPEND)
            write(descriptor, f"{real.getpid()} {target}\n".encode(errors="backslashreplace"))
            close(descriptor)

    def _lines(self) -> list[str]:
        try:
            with real.open(self._file, "rb") as file:
                return file.read().decode(errors="replace").splitlines()
        except OSError:
            return []

    def _refuse(self, address: object) -> None:
        if isinstance(address, tuple):
            self.report(":".join(map(str, address[:2])))
        else:
            self.report(str(address))
        raise NetworkClosed(_REFUSAL)

    def _on_connect(self, arguments: tuple[Any, ...]) -> None:
        if arguments[1] is not None and self.is_offline() and not _has_local_caller():
            self._refuse(arguments[1])

    def _on_lookup(self, arguments: tuple[Any, ...], *, counts: bool = True) -> None:
        """Refuse a name look-up. Only one that `counts` makes the call fail afterwards."""
        if self.is_offline() and _needs_name_server(arguments[0]):
            import socket  # Imported here to spare start-up time.

            if counts:
                self._refuse(arguments[:2])
            raise socket.gaierror(socket.EAI_NONAME, _REFUSAL)


def _is_running(worker: int) -> bool:
    """Return True if the worker with this process id is alive.

    A forked worker that was killed leaves its file behind for the next one. Windows has no forked
    workers, and `kill` would end the process there.
    """
    if sys.platform != "win32":
        try:
            kill(worker, 0)
        except OSError:
            return False
    return True


def _has_local_caller() -> bool:
    """Return True if the caller is `multiprocessing`, which connects a process to its children."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mregtest."):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).startswith("multiprocessing.")


def _needs_name_server(host: str | bytes | None) -> bool:
    import ipaddress  # Imported here to spare start-up time.

    name = host.decode(errors="replace") if isinstance(host, bytes) else host
    try:
        ipaddress.ip_address(name or "::")
    except ValueError:
        return name != "localhost"
    return False


NETWORK = _Network()
