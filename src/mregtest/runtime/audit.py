"""One audit hook for the whole runtime: hooks cannot be removed, and each slows every event."""

import sys
from collections.abc import Callable
from typing import Any

Listener = Callable[[tuple[Any, ...]], None]

_listeners: dict[str, list[Listener]] = {}


def listen(event: str, listener: Listener) -> None:
    """Call `listener` with the arguments of each such audit event, for the rest of the process."""
    if not _listeners:
        sys.addaudithook(_dispatch)
    _listeners.setdefault(event, []).append(listener)


def _dispatch(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(arguments)
