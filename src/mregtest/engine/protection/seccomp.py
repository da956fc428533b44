"""Linux's seccomp notifications: the kernel holds chosen system calls until we have answered.

This needs no privileges, and reaches C code and every program that a process starts. The
structures and numbers are those of seccomp(2) and seccomp_unotify(2).
"""

import ctypes
import errno
import fcntl
import os
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple


class _Architecture(NamedTuple):
    """The numbers by which the kernel knows a kind of processor, and its `seccomp` call."""

    audit_code: int
    seccomp_number: int


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 317),
    "aarch64": _Architecture(0xC00000B7, 277),
}
_OLDEST_KERNEL = (5, 5)  # The first that lets a held call go on.

_PR_SET_NO_NEW_PRIVS = 38
_SET_MODE_FILTER = 1
_FLAG_SPEC_ALLOW, _FLAG_NEW_LISTENER, _FLAG_WAIT_KILLABLE_RECV = 4, 8, 32
_RET_ALLOW, _RET_NOTIFY, _RET_ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_IOCTL_RECV, _IOCTL_SEND, _IOCTL_SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_SYNC_WAKE_UP = _FLAG_CONTINUE = 1
_IO_URING_SETUP = 425

# Classic BPF, over a structure of the call's number, its architecture and its arguments.
_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16

_INSTRUCTION = struct.Struct("HBBI")
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")

# For each system call to hold: None to hold it always, or an argument's index and the bits of
# which one must be set.
Conditions = Mapping[int, tuple[int, int] | None]


class Call(NamedTuple):
    """A system call that is being held."""

    id: int
    thread: int
    number: int
    arguments: tuple[int, ...]


@cache
def supported_machine() -> str | None:
    """Return the machine's name if held calls can be examined on this system."""
    system = os.uname()
    version = tuple(map(int, re.findall(r"\d+", system.release)[:2]))
    with suppress(OSError):
        # Paths are read from the caller's memory, which the stricter Yama settings forbid.
        if int(Path("/proc/sys/kernel/yama/ptrace_scope").read_bytes()) > 1 + (os.geteuid() == 0):
            return None
    is_known = system.machine in _ARCHITECTURES and struct.calcsize("P") == 8
    return system.machine if is_known and version >= _OLDEST_KERNEL else None


def _program(architecture: int, conditions: Conditions) -> bytes:
    allow, notify = (_RETURN, 0, 0, _RET_ALLOW), (_RETURN, 0, 0, _RET_NOTIFY)
    instructions = [
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_JUMP_IF_EQUAL, 1, 0, architecture),
        allow,
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        # What goes through io_uring passes no filter. Programs do without it when it is missing.
        (_JUMP_IF_EQUAL, 0, 1, _IO_URING_SETUP),
        (_RETURN, 0, 0, _RET_ERRNO | errno.ENOSYS),
    ]
    for number, condition in conditions.items():
        body = [notify]
        if condition is not None:
            index, bits = condition
            load = (_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * index)
            body = [load, (_JUMP_IF_ANY_BIT, 0, 1, bits), notify, allow]
        instructions += [(_JUMP_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(_INSTRUCTION.pack(*instruction) for instruction in [*instructions, allow])


def install_filter(machine: str, conditions: Conditions) -> int | None:
    """Hold these calls of the calling thread, and of every process that it starts, for good.

    Returns the descriptor on which they are received, or None if the system refuses, as it does
    where another program already receives this thread's calls.
    """
    architecture, libc = _ARCHITECTURES[machine], ctypes.CDLL(None)
    code = _program(architecture.audit_code, conditions)
    instructions = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // _INSTRUCTION.size, ctypes.addressof(instructions))
    libc.prctl(*map(ctypes.c_ulong, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
    usual = _FLAG_NEW_LISTENER | _FLAG_SPEC_ALLOW
    # Kernels before 5.19 lack the flag that keeps a signal from interrupting a held call.
    for flags in (usual | _FLAG_WAIT_KILLABLE_RECV, usual):
        numbers = (architecture.seccomp_number, _SET_MODE_FILTER, flags)
        listener: int = libc.syscall(*map(ctypes.c_long, numbers), program)
        if listener >= 0:
            with suppress(OSError):  # It only saves time, and came with 6.6.
                fcntl.ioctl(listener, _IOCTL_SET_FLAGS, _SYNC_WAKE_UP)
            return listener
    return None


def receive(listener: int) -> Call | None:
    """Return the next held call, or None if its thread has been killed since."""
    buffer = bytearray(_NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, _IOCTL_RECV, buffer)
    except (FileNotFoundError, InterruptedError):
        return None
    call_id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(buffer)
    return Call(call_id, thread, number, tuple(arguments))


def answer(listener: int, call: Call, *, allowed: bool) -> None:
    """Let the call go on, or make it fail with "Permission denied"."""
    error, flags = (0, _FLAG_CONTINUE) if allowed else (-errno.EACCES, 0)
    with suppress(FileNotFoundError):  # Its thread has been killed.
        fcntl.ioctl(listener, _IOCTL_SEND, bytearray(_RESPONSE.pack(call.id, 0, error, flags)))
