"""Refuses every connection that this process tries to make."""

import ipaddress
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from mregtest.runtime import audit
from mregtest.runtime.cassettes.errors import NetworkClosed

# These connect a process to itself or to its own children.
_PLUMBING = ("multiprocessing.", "socket:socketpair", "socket:_fallback_socketpair")
_REFUSAL = "mregtest refuses connections while a cassette plays"

_listeners: list[Callable[[str], None]] = []


@contextmanager
def network_closed(on_attempt: Callable[[str], None]) -> Iterator[None]:
    _install()
    _listeners.append(on_attempt)
    try:
        yield
    finally:
        _listeners.remove(on_attempt)


@cache
def _install() -> None:
    for event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        audit.listen(event, _reaching)
    audit.listen("socket.getaddrinfo", _resolving)
    # Clients call this one just to choose a proxy, and carry on when it fails.
    audit.listen("socket.gethostbyname", partial(_resolving, counts=False))


def _is_plumbing() -> bool:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mregtest.runtime"):
        frame = frame.f_back
    return f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}".startswith(_PLUMBING)


def _refuse(address: object) -> None:
    shown = ":".join(map(str, address[:2])) if isinstance(address, tuple) else str(address)
    _listeners[-1](shown)
    raise NetworkClosed(_REFUSAL)


def _reaching(arguments: tuple[Any, ...]) -> None:
    if _listeners and arguments[1] is not None and not _is_plumbing():
        _refuse(arguments[1])


def _needs_name_server(host: str | bytes | None) -> bool:
    name = host.decode(errors="replace") if isinstance(host, bytes) else host
    try:
        ipaddress.ip_address(name or "::")
    except ValueError:
        return name != "localhost"
    return False


def _resolving(arguments: tuple[Any, ...], *, counts: bool = True) -> None:
    if _listeners and _needs_name_server(arguments[0]):
        if counts:
            _refuse(arguments[:2])
        raise socket.gaierror(socket.EAI_NONAME, _REFUSAL)
