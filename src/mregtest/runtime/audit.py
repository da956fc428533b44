"""The runtime's one audit hook, which passes Python's audit events on to listeners.

There is only one because a hook cannot be removed, and each hook slows every event.
"""

import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Listener = Callable[[tuple[Any, ...]], None]

_listeners: dict[str, list[Listener]] = {}
_muted_threads: set[int] = set()


def listen(event: str, listener: Listener) -> None:
    """Call `listener` with the arguments of each such audit event, for the rest of the process."""
    if not _listeners:
        sys.addaudithook(_dispatch)
    _listeners.setdefault(event, []).append(listener)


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
