"""A process's one audit hook, which passes Python's audit events on to listeners.

There is only one because a hook cannot be removed, and each hook slows every event.
"""

import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mregtest.interpreter.patching import after_import, wrap

Listener = Callable[[tuple[Any, ...]], None]

_listeners: dict[str, list[Listener]] = {}
_muted_threads: set[int] = set()


def listen(event: str, listener: Listener) -> None:
    """Call `listener` with the arguments of each such audit event, for the rest of the process.

    The events that `src/native/audit.c` passes over cannot be listened to.
    """
    if not _listeners and not _add_native_hook():
        sys.addaudithook(_dispatch)
        if sys.platform == "win32":
            # There a pair of sockets is a connection on loopback, though it stays in the process.
            after_import("socket", lambda socket: wrap(socket, "socketpair", muted()))
    _listeners.setdefault(event, []).append(listener)


def _add_native_hook() -> bool:
    """Add the hook through the preloaded library, which is far faster. False if there is none."""
    try:
        import ctypes  # Some builds of Python lack it.

        add_hook = ctypes.pythonapi["mregtest_add_audit_hook"]
    except (ImportError, AttributeError):
        return False
    return not add_hook(ctypes.py_object(_dispatch))


@contextmanager
def muted() -> Iterator[None]:
    """Keep this thread's events from the listeners, while it does mregtest's own work."""
    if get_ident() in _muted_threads:
        yield
        return
    _muted_threads.add(get_ident())
    try:
        yield
    finally:
        _muted_threads.discard(get_ident())


def _dispatch(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners and get_ident() not in _muted_threads:
        for listener in _listeners[event]:
            listener(arguments)
