"""Notes whether a run reaches outside its process, and asks the controller first where needed.

The preloaded library asks for every program. Where it is not loaded, Python's audit events announce
an operation, and it waits here until the controller has answered.
"""

import errno
import os
import sys
from _socket import socket
from contextlib import closing, suppress
from os import fsdecode, fsencode
from os.path import abspath, basename, isabs, join, realpath
from typing import Any
from weakref import WeakSet

from mregtest.interpreter import audit_hook, real
from mregtest.interpreter.open_modes import action_of_open
from mregtest.worker.protocol.access import ACCESS_FILE, Access, Action
from mregtest.worker.protocol.boot import Boot

_MACOS_GET_PATH = 50

# For each audit event: its action, the indexes of its path and of the descriptor of the folder
# that the path is relative to, and then those of its source.
_FILE_EVENTS: dict[str, tuple[Action, tuple[int, int | None], tuple[int, int] | None]] = {
    "os.chmod": ("modify", (0, 2), None),
    "os.chown": ("modify", (0, 3), None),
    "os.link": ("link", (1, 3), (0, 2)),
    "os.mkdir": ("create", (0, 2), None),
    "os.remove": ("remove", (0, 1), None),
    "os.rename": ("move", (1, 3), (0, 2)),
    "os.rmdir": ("remove", (0, 1), None),
    "os.symlink": ("create", (1, 2), None),
    "os.truncate": ("modify", (0, None), None),
    "os.utime": ("modify", (0, 3), None),
    "shutil.copyfile": ("write", (1, None), None),
    "_winapi.CopyFile2": ("write", (1, None), None),
    "_winapi.CreateJunction": ("create", (1, None), None),
}
_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_SQLITE_SUFFIXES = ("", "-journal", "-wal", "-shm")


class Effects:
    """What the user's code in this process has done outside it."""

    def __init__(self, boot: Boot, *, asks: bool) -> None:
        self.shared = False  # The current call has changed a shared file or used a server.
        self.needs_cleanup = False  # The user's teardown must run before the process ends.
        for event in ("socket.connect", *_PROGRAM_EVENTS):
            audit_hook.listen(event, self._note_outside_effect)
        if asks:
            _PermissionRequests(boot).install()

    def note_shared(self) -> None:
        """Record that the current call used something that other workers may use too."""
        self.shared = self.needs_cleanup = True

    def _note_outside_effect(self, arguments: tuple[Any, ...]) -> None:
        self.needs_cleanup = True  # A fixture may have to undo what another process did for it.


class _PermissionRequests:
    """Turns audit events into questions to the controller, and raises if the answer is no."""

    def __init__(self, boot: Boot) -> None:
        with real.open(fsencode(join(boot.worker_dir, ACCESS_FILE)), "rb") as file:
            port, self._key, *own_folders, _ = map(fsdecode, file.read().split(b"\0"))
        self._address, self._own_folders = ("127.0.0.1", int(port)), tuple(own_folders)
        self._own_servers: WeakSet[Any] = WeakSet()

    def install(self) -> None:
        audit_hook.listen("open", self._opened)
        audit_hook.listen("sqlite3.connect", self._opened_database)
        audit_hook.listen("socket.bind", self._bound)
        audit_hook.listen("socket.connect", self._connected)
        for event in _PROGRAM_EVENTS:
            audit_hook.listen(event, self._started)
        for event in _FILE_EVENTS:
            audit_hook.listen(event, lambda arguments, event=event: self._changed(event, arguments))  # type: ignore[misc]

    def _opened(self, arguments: tuple[Any, ...]) -> None:
        path, _, flags = arguments
        if not isinstance(path, int) and (action := action_of_open(flags)):
            self._ask(Access(action, abspath(fsdecode(path))))

    def _opened_database(self, arguments: tuple[Any, ...]) -> None:
        """Ask to write an SQLite database and its journals, unless it is read-only or in memory."""
        name = fsdecode(arguments[0])
        if name.startswith("file:"):
            from urllib.request import url2pathname

            name, _, options = name.removeprefix("file:").partition("?")
            is_unchanged = "mode=memory" in options or "mode=ro" in options
            name = "" if is_unchanged else url2pathname(name)
        if name not in ("", ":memory:"):
            for suffix in _SQLITE_SUFFIXES:
                self._ask(Access("write", realpath(name) + suffix))

    def _changed(self, event: str, arguments: tuple[Any, ...]) -> None:
        action, where, source = _FILE_EVENTS[event]

        def path_at(name: int, folder: int | None) -> str:
            at = None if folder is None else arguments[folder]
            return join(real.getcwd(), _path_of_argument(arguments[name], at))

        self._ask(Access(action, path_at(*where), path_at(*source) if source else ""))

    def _bound(self, arguments: tuple[Any, ...]) -> None:
        """Ask before a socket takes a path or a fixed port."""
        server, address = arguments
        with suppress(TypeError):  # A bare `_socket.socket` takes no weak reference.
            self._own_servers.add(server)
        if not isinstance(address, tuple):
            if address and not fsdecode(address).startswith("\0"):
                self._ask(Access("create", abspath(fsdecode(address))))
        elif address[1:2] != (0,):
            self._ask(Access("port"))

    def _connected(self, arguments: tuple[Any, ...]) -> None:
        """Ask before a connection to any server that is not in this process."""
        address = arguments[1]
        for server in list(self._own_servers):
            with suppress(OSError):
                own = server.getsockname()
                if own == address or (isinstance(address, tuple) and own[1:2] == address[1:2]):
                    return
        self._ask(Access("port"))

    def _started(self, arguments: tuple[Any, ...]) -> None:
        """Ask before starting a program other than Python, which asks for itself."""
        program = arguments[0]
        if program is None:  # Windows gives only the command line.
            line = arguments[1]
            program = line.split('"')[1] if line.startswith('"') else line.partition(" ")[0]
        if not isinstance(program, str | os.PathLike) or "python" not in basename(program):
            self._ask(Access("port"))  # Another program may write anywhere.

    def _ask(self, access: Access) -> None:
        """Raise PermissionError unless the access is in the worker's own folders, or is allowed."""
        paths = filter(None, (access.path, access.source))
        if access.path and all(realpath(path).startswith(self._own_folders) for path in paths):
            return
        with audit_hook.muted():
            is_allowed = self._answer_to(access)
        if not is_allowed:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), access.path)

    def _answer_to(self, access: Access) -> bool:
        fields = (self._key, access.action, access.path, access.source, "")
        with suppress(OSError), closing(socket()) as connection:
            connection.settimeout(None)
            connection.connect(self._address)
            connection.sendall(fsencode("\0".join(fields)))
            return connection.recv(1) == b"y"
        return False


def _path_of_argument(path: Any, folder: int | None) -> str:
    """Return the path that an argument names, which may be a descriptor or relative to one."""
    if isinstance(path, int):
        return _path_of_descriptor(path)
    name = fsdecode(path)
    if folder is None or folder < 0 or isabs(name):
        return name
    return join(_path_of_descriptor(folder), name)


def _path_of_descriptor(descriptor: int) -> str:
    if sys.platform != "darwin":
        return realpath(f"/proc/self/fd/{descriptor}") if os.name == "posix" else os.devnull
    import fcntl

    return fsdecode(fcntl.fcntl(descriptor, _MACOS_GET_PATH, bytes(1024)).partition(b"\0")[0])
