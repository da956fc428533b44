"""A worker's line to the controller."""

import sys
from json import dumps, loads
from os import O_RDONLY, O_WRONLY, _exit, close, devnull, dup, dup2, lseek, read, write
from os import open as open_descriptor
from os.path import join
from typing import Any, NoReturn

from mregtest.runtime import real
from mregtest.runtime.secrets.environment import ENVIRONMENT


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[write(descriptor, data) :]


def _without_secrets(kind: str, body: Any) -> object:
    """Redact the text that is meant for people. The rest may come back in a later request."""
    scrub = ENVIRONMENT.scrub_message
    if kind in ("usage", "fault"):
        return scrub(body)
    if kind not in ("result", "loaded"):
        return body
    texts = {key: scrub(body[key]) for key in ("detail", "leak", "usage") if body.get(key)}
    if kind == "loaded":
        problems = {name: scrub(problem) for name, problem in body["problems"].items()}
        return {**body, **texts, "problems": problems}
    return {**body, **texts}


class Channel:
    """Takes over standard input and output, so that the user's code cannot disturb them."""

    def __init__(self, worker_dir: str) -> None:
        self._input, self._output = dup(0), dup(1)
        if sys.platform == "win32":
            import msvcrt
            from os import O_BINARY

            msvcrt.setmode(self._input, O_BINARY)
            msvcrt.setmode(self._output, O_BINARY)
        self._status = open_descriptor(join(worker_dir, "status"), O_WRONLY)
        self._owner = real.getpid()
        nothing = open_descriptor(devnull, O_RDONLY)
        dup2(nothing, 0)
        close(nothing)
        dup2(2, 1)

    def adopt(self) -> None:
        self._owner = real.getpid()

    def abandon(self) -> None:
        """In a process that the user's code forked: do not keep the controller waiting for it."""
        if self._output >= 0:
            close(self._input)
            close(self._output)
            self._input = self._output = -1

    @property
    def is_ours(self) -> bool:
        """False in a process that the user's code forked."""
        return real.getpid() == self._owner

    def send(self, kind: str, body: object = None) -> None:
        if not self.is_ours:
            _exit(0)
        body = _without_secrets(kind, body)
        # The leading line feed ends any line that a killed child left unfinished.
        write_all(self._output, b"\n" + dumps([kind, body]).encode() + b"\n")

    def leave(self, kind: str, body: object = None) -> NoReturn:
        self.send(kind, body)
        _exit(0)

    def wait(self) -> bool:
        """Block until a request begins. False means that the controller is gone."""
        return bool(read(self._input, 1))

    def receive(self) -> Any:
        chunks = [b""]
        while not chunks[-1].endswith(b"\n"):
            chunks.append(read(self._input, 1 << 16))
            if not chunks[-1]:
                _exit(0)
        return loads(b"".join(chunks))

    def at(self, position: int, seconds: float | None) -> None:
        """Say which step is running and how long it may take. A file, so that nobody is woken."""
        if not self.is_ours:
            _exit(0)
        lseek(self._status, 0, 0)
        write(self._status, (b"%d %d %.3f" % (self._owner, position, seconds or 0)).ljust(60))
