"""The Linux system calls that change files or reach servers, and what a held one is about to do."""

import ctypes
import os
import re
import socket
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mregtest.engine.protection.seccomp import Call, Conditions
from mregtest.model.access import Access, Action
from mregtest.runtime.paths import OPEN_TO_CHANGE, action_of_open, resolved


class _Path(NamedTuple):
    """Which arguments of a call name a path. With no `name`, it is the descriptor's own."""

    name: int | None
    folder: int | None = None


class _Syscall(NamedTuple):
    """A system call that can change a file: its numbers, and where its arguments are."""

    x86_64: int
    aarch64: int | None
    action: Action | None  # None where it depends on the arguments.
    path: _Path = _Path(0)
    source: _Path | None = None
    flags: int | None = None  # The index of the argument that holds them.


_AT, _DESCRIPTOR = _Path(1, 0), _Path(None, 0)
_SYSCALLS = {
    "open": _Syscall(2, None, None, flags=1),
    "openat": _Syscall(257, 56, None, _AT, flags=2),
    "openat2": _Syscall(437, 437, None, _AT),
    "creat": _Syscall(85, None, "write"),
    "truncate": _Syscall(76, 45, "modify"),
    "chmod": _Syscall(90, None, "modify"),
    "fchmod": _Syscall(91, 52, "modify", _DESCRIPTOR),
    "fchmodat": _Syscall(268, 53, "modify", _AT),
    "fchmodat2": _Syscall(452, 452, "modify", _AT, flags=3),
    "chown": _Syscall(92, None, "modify"),
    "fchown": _Syscall(93, 55, "modify", _DESCRIPTOR),
    "fchownat": _Syscall(260, 54, "modify", _AT, flags=4),
    "utime": _Syscall(132, None, "modify"),
    "utimes": _Syscall(235, None, "modify"),
    "futimesat": _Syscall(261, None, "modify", _AT),
    "utimensat": _Syscall(280, 88, "modify", _AT, flags=3),
    "mkdir": _Syscall(83, None, "create"),
    "mkdirat": _Syscall(258, 34, "create", _AT),
    "mknod": _Syscall(133, None, "create"),
    "mknodat": _Syscall(259, 33, "create", _AT),
    "symlink": _Syscall(88, None, "create", _Path(1)),
    "symlinkat": _Syscall(266, 36, "create", _Path(2, 1)),
    "link": _Syscall(86, None, "link", _Path(1), _Path(0)),
    "linkat": _Syscall(265, 37, "link", _Path(3, 2), _AT),
    "unlink": _Syscall(87, None, "remove"),
    "unlinkat": _Syscall(263, 35, "remove", _AT),
    "rmdir": _Syscall(84, None, "remove"),
    "rename": _Syscall(82, None, "move", _Path(1), _Path(0)),
    "renameat": _Syscall(264, 38, "move", _Path(3, 2), _AT),
    "renameat2": _Syscall(316, 276, "move", _Path(3, 2), _AT, flags=4),
    "bind": _Syscall(49, 200, None),
    "listen": _Syscall(50, 201, None),
    "connect": _Syscall(42, 203, None),
}

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _RENAME_EXCHANGE = -100, 0x100, 2
_LONGEST_PATH, _LONGEST_ADDRESS = 4096, 110
_OWN_PROCESS = re.compile(r"^/(?:proc/(?:thread-)?self(?=/)|dev(?=/fd/))")
_STANDARD_STREAMS = {
    "/dev/stdin": "/dev/fd/0",
    "/dev/stdout": "/dev/fd/1",
    "/dev/stderr": "/dev/fd/2",
}
# The C library asks these for names and sends logs to them. They hold nothing of a test's.
_SYSTEM_SOCKETS = ("/dev/", "/run/nscd/", "/run/systemd/", "/var/lib/sss/")
_SYSTEM_PORTS = (0, 53)
_LISTENING = "0A"


def conditions_for(machine: str) -> Conditions:
    """Return the calls to hold. A file that is opened only for reading costs nothing."""
    return {
        number: (syscall.flags, OPEN_TO_CHANGE)
        if syscall.action is None and syscall.flags
        else None
        for syscall in _SYSCALLS.values()
        if (number := getattr(syscall, machine)) is not None
    }


class CallReader:
    """Turns the held calls of one worker into accesses. It remembers the worker's own servers."""

    def __init__(self, machine: str, own_folders: tuple[str, ...]) -> None:
        self._names = {getattr(syscall, machine): name for name, syscall in _SYSCALLS.items()}
        self._own_folders = own_folders
        self._own_sockets: set[str] = set()
        self._own_addresses: set[int | bytes] = set()

    def accesses(self, call: Call) -> list[Access]:
        """Raises OSError if the caller's memory or descriptors cannot be read."""
        name = self._names[call.number]
        if name == "listen":
            self._own_sockets.add(os.readlink(f"/proc/{call.thread}/fd/{_int(call.arguments[0])}"))
            return []
        if name in ("bind", "connect"):
            return self._socket_accesses(call, binds=name == "bind")
        syscall = _SYSCALLS[name]
        flags = 0 if syscall.flags is None else call.arguments[syscall.flags]
        if name == "openat2":
            (flags,) = struct.unpack("Q", _memory(call, call.arguments[2], 8))
        action = syscall.action or action_of_open(flags)
        if action is None:
            return []
        on_link = syscall.action == "modify" and flags & _AT_SYMLINK_NOFOLLOW
        path = _path(call, syscall.path, follow=action in ("write", "modify") and not on_link)
        source = _path(call, syscall.source, follow=False) if syscall.source else ""
        if action == "move" and flags & _RENAME_EXCHANGE:
            return [Access(action, path, source), Access(action, source, path)]
        return [Access(action, path, source)]

    def _socket_accesses(self, call: Call, *, binds: bool) -> list[Access]:
        raw = _memory(call, call.arguments[1], min(_int(call.arguments[2]), _LONGEST_ADDRESS))
        family, body = int.from_bytes(raw[:2], "little"), raw[2:]
        address: int | bytes
        if family in (socket.AF_INET, socket.AF_INET6):
            address = int.from_bytes(body[:2], "big")
            if address in _SYSTEM_PORTS or (not binds and self._listens_on(address)):
                return []
            return [Access("share")]
        if family != socket.AF_UNIX or not body:
            return []
        if body[0] == 0:  # An abstract name, which is no file.
            if binds:
                self._own_addresses.add(body)
            return [] if body in self._own_addresses else [Access("share")]
        path = _absolute(call, os.fsdecode(body.partition(b"\0")[0]), _AT_FDCWD, follow=not binds)
        if binds:
            return [Access("create", path)]
        is_shared = os.path.exists(path) and not path.startswith(
            self._own_folders + _SYSTEM_SOCKETS
        )
        return [Access("share")] if is_shared else []

    def _listens_on(self, port: int) -> bool:
        """Return True if this worker has started a server on the port."""
        if self._own_sockets and port not in self._own_addresses:
            for table in ("tcp", "tcp6"):
                with suppress(FileNotFoundError):
                    self._own_addresses.update(self._own_ports(Path("/proc/net", table)))
            self._own_sockets.clear()
        return port in self._own_addresses

    def _own_ports(self, table: Path) -> list[int]:
        rows = [line.split() for line in table.read_text(encoding="ascii").splitlines()[1:]]
        return [
            int(row[1].rpartition(":")[2], 16)
            for row in rows
            if row[3] == _LISTENING and f"socket:[{row[9]}]" in self._own_sockets
        ]


def _int(argument: int) -> int:
    return ctypes.c_int(argument).value


def _memory(call: Call, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{call.thread}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)


def _path(call: Call, where: _Path, *, follow: bool) -> str:
    pointer = 0 if where.name is None else call.arguments[where.name]
    name = _memory(call, pointer, _LONGEST_PATH).partition(b"\0")[0] if pointer else b""
    folder = _AT_FDCWD if where.folder is None else _int(call.arguments[where.folder])
    return _absolute(call, os.fsdecode(name), folder, follow=follow)


def _absolute(call: Call, name: str, folder: int, *, follow: bool) -> str:
    """Resolve a path as the calling thread would."""
    process = f"/proc/{call.thread}"
    if os.path.isabs(name):
        return resolved(_OWN_PROCESS.sub(process, _STANDARD_STREAMS.get(name, name)), follow=follow)
    base = f"{process}/cwd" if folder == _AT_FDCWD else f"{process}/fd/{folder}"
    return resolved(os.path.join(base, name), follow=follow or not name)
