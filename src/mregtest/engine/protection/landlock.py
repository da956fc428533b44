"""Has Linux refuse each write outside some folders, whichever program or library makes it."""

import ctypes
import os
import struct
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_T = TypeVar("_T")

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_MAKE_MOVE_AND_REMOVE = sum(1 << bit for bit in range(4, 14))
_DEVICES_AND_PROCESSES = ("/dev", "/proc")


def _call(number: int, *arguments: bytes | int | None) -> int:
    words = (ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)
    result: int = ctypes.CDLL(None, use_errno=True).syscall(ctypes.c_long(number), *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@cache
def _version() -> int:
    try:
        return _call(_CREATE_RULESET, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    except OSError:
        return 0


def is_available() -> bool:
    # The first version refuses to move any file to another folder.
    return _version() >= 2


def confined(start: Callable[[], _T], folders: Iterable[str]) -> _T:
    """Call `start` such that the processes that it starts can write only in these folders."""
    if not is_available():
        return start()
    # The restriction stays with the thread that asks for it, so that thread does nothing else.
    with ThreadPoolExecutor(max_workers=1) as thread:
        thread.submit(_restrict_this_thread, folders).result()
        return thread.submit(start).result()


def _restrict_this_thread(folders: Iterable[str]) -> None:
    assert sys.platform == "linux"
    writing = _WRITE_FILE | (_TRUNCATE if _version() >= 3 else 0)
    everything = writing | _MAKE_MOVE_AND_REMOVE
    ruleset = _call(_CREATE_RULESET, struct.pack("Q", everything), 8, 0)
    try:
        rules = dict.fromkeys(filter(os.path.isdir, _DEVICES_AND_PROCESSES), writing)
        for folder, rights in (rules | dict.fromkeys(folders, everything)).items():
            descriptor = os.open(folder, os.O_PATH)
            try:
                _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
            finally:
                os.close(descriptor)
        ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        _call(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
