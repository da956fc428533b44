"""Answers the processes of every run, which ask before they reach outside their own folders.

A question is one connection on the loopback interface, with four fields that end with a zero byte:
the worker's key, and those of an `Access`. The answer is `y` or `n`.
"""

import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

from mregtest.worker.protocol.access import Access, Action

_FIELDS = 4
_LONGEST_QUESTION = 1 << 17


class AccessServer:
    """The one server of a command. It runs until `close` is called."""

    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port: int = self._socket.getsockname()[1]
        self._workers: dict[str, Callable[[Access], bool]] = {}
        self.lock = threading.Lock()  # Held while a question is answered.
        threading.Thread(target=self._accept, name="mregtest-access", daemon=True).start()

    @contextmanager
    def answering(self, allows: Callable[[Access], bool]) -> Iterator[str]:
        """Yield a new key, and answer by `allows` the questions that bear it."""
        key = secrets.token_hex(16)
        self._workers[key] = allows
        try:
            yield key
        finally:
            del self._workers[key]

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._socket.accept()
                threading.Thread(target=self._answer, args=(connection,), daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, KeyError, ValueError):
            question = b""
            while question.count(b"\0") < _FIELDS and len(question) < _LONGEST_QUESTION:
                if not (part := connection.recv(_LONGEST_QUESTION)):
                    return
                question += part
            key, action, path, source = map(os.fsdecode, question.split(b"\0")[:_FIELDS])
            with self.lock:
                is_allowed = self._workers[key](Access(cast(Action, action), path, source))
            connection.sendall(b"y" if is_allowed else b"n")
