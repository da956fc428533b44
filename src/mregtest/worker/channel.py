"""The connection over which a worker and the controller exchange messages."""

import sys
from json import dumps, loads
from os import O_RDONLY, O_WRONLY, _exit, close, devnull, dup, dup2, lseek, read, write
from os import open as open_descriptor
from os.path import join
from typing import Any, NoReturn

from mregtest.interpreter import real
from mregtest.trace.secrets.variables import ENVIRONMENT
from mregtest.worker.protocol import STATUS_FILE


def write_all(descriptor: int, data: bytes) -> None:
    """Write all of `data`, however many system calls that takes."""
    while data:
        data = data[write(descriptor, data) :]


def _without_secrets(kind: str, body: Any) -> object:
    """Return a message body with secrets redacted from the text that is meant for people.

    The other fields stay as they are, since the controller may send them back in a later request.
    """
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
    """The worker's end of its pipes to the controller. A message is one line of JSON.

    The pipes arrive as standard input and output. They are moved to other descriptors, so that the
    user's code cannot read or write them. One process owns the channel at a time.
    """

    def __init__(self, worker_dir: str) -> None:
        self._input, self._output = dup(0), dup(1)
        if sys.platform == "win32":
            import msvcrt
            from os import O_BINARY

            msvcrt.setmode(self._input, O_BINARY)
            msvcrt.setmode(self._output, O_BINARY)
        self._status = open_descriptor(join(worker_dir, STATUS_FILE), O_WRONLY)
        self._owner = real.getpid()
        nothing = open_descriptor(devnull, O_RDONLY)
        dup2(nothing, 0)
        close(nothing)
        dup2(2, 1)

    def adopt(self) -> None:
        """Make this process the owner, as the child of a fork server must."""
        self._owner = real.getpid()

    def abandon(self) -> None:
        """Close the pipes in a process that the user's code forked.

        If they stayed open, the controller would wait for that process to end.
        """
        if self._output >= 0:
            close(self._input)
            close(self._output)
            self._input = self._output = -1

    @property
    def is_ours(self) -> bool:
        """Whether this process owns the channel. One that the user's code forked does not."""
        return real.getpid() == self._owner

    def send(self, kind: str, body: object = None) -> None:
        """Send a message. A process that the user's code forked ends here instead."""
        if not self.is_ours:
            _exit(0)
        body = _without_secrets(kind, body)
        # The leading line feed ends any line that a killed child left unfinished.
        write_all(self._output, b"\n" + dumps([kind, body]).encode() + b"\n")

    def leave(self, kind: str, body: object = None) -> NoReturn:
        """Send a last message, and end the process."""
        self.send(kind, body)
        _exit(0)

    def wait(self) -> bool:
        """Block until a request begins. False means that the controller is gone."""
        return bool(read(self._input, 1))

    def receive(self) -> Any:
        """Return the controller's next message, or end the process if the controller is gone."""
        chunks = [b""]
        while not chunks[-1].endswith(b"\n"):
            chunks.append(read(self._input, 1 << 16))
            if not chunks[-1]:
                _exit(0)
        return loads(b"".join(chunks))

    def at(self, position: int, seconds: float | None) -> None:
        """Record which call is running, and how many seconds it may take.

        This goes to the status file and not to the pipe, so that it does not wake the controller.
        """
        if not self.is_ours:
            _exit(0)
        lseek(self._status, 0, 0)
        write(self._status, (b"%d %d %.3f" % (self._owner, position, seconds or 0)).ljust(60))
