"""Answers the system calls that Linux holds for one worker."""

import fcntl
import os
import select
import signal
import stat
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from mregtest.engine.protection import seccomp
from mregtest.engine.protection.guard import Guard
from mregtest.engine.protection.syscalls import CallReader, conditions_for

_CHECK_SECONDS = 0.02
_TICKS_PAST_A_CALL = 3  # Of processor time, each a hundredth of a second.


class _PathChange(NamedTuple):
    """The last call that was allowed to change a path."""

    thread: int
    ticks: int  # The processor time of that thread so far.


class HeldCalls:
    """The listener of one seccomp filter.

    It also notes when the run has finished with each path that it changed. Any change after that
    is the user's own edit, and is not undone.
    """

    def __init__(self, listener: int, reader: CallReader) -> None:
        self._listener = listener
        self._reader = reader
        self._waker = os.eventfd(0)
        self._poll = select.poll()
        self._poll.register(listener, select.POLLIN)
        self._poll.register(self._waker, select.POLLIN)
        self._has_call = False
        self._unfinished: dict[str, _PathChange] = {}
        self._next_check = 0.0

    @classmethod
    def install(cls, own_folders: tuple[str, ...]) -> "HeldCalls | None":
        """Filter the calling thread and the processes that it starts, if the system allows it."""
        machine = seccomp.supported_machine()
        listener = machine and seccomp.install_filter(machine, conditions_for(machine))
        return cls(listener, CallReader(machine, own_folders)) if machine and listener else None

    def wait(self) -> None:
        """Block until there is something for `answer` to do, or until `wake` is called."""
        events = dict(self._poll.poll(_CHECK_SECONDS * 1000 if self._unfinished else None))
        self._has_call = bool(events.get(self._listener, 0) & select.POLLIN)
        if self._listener in events and not self._has_call:  # All its processes have ended.
            self._poll.unregister(self._listener)

    def wake(self) -> None:
        os.eventfd_write(self._waker, 1)

    def answer(self, guard: Guard) -> None:
        if self._has_call and (call := seccomp.receive(self._listener)):
            seccomp.answer(self._listener, call, allowed=self._is_allowed(call, guard))
        if self._unfinished and monotonic() > self._next_check:
            started = monotonic()
            self._note_finished_paths(guard)
            self._next_check = monotonic() + max(_CHECK_SECONDS / 2, 10 * (monotonic() - started))

    def forget_changes(self) -> None:
        self._unfinished = {}

    def close(self) -> None:
        """From now on the held calls of any process that is left fail, so it changes nothing."""
        os.close(self._listener)
        os.close(self._waker)

    def _is_allowed(self, call: seccomp.Call, guard: Guard) -> bool:
        try:
            accesses = self._reader.accesses(call)
        except (OSError, OverflowError):
            # The call has a bad argument and will fail, or its program hides its memory.
            return True
        for access in accesses:
            try:
                paths = guard.check(access)
            except OSError:
                return False
            if paths is None:
                return False
            if paths:
                change = _PathChange(call.thread, _thread_state(call.thread)[1])
                self._unfinished.update(dict.fromkeys(paths, change))
        return True

    def _note_finished_paths(self, guard: Guard) -> None:
        done = {change for change in set(self._unfinished.values()) if _has_returned(change)}
        for path, change in list(self._unfinished.items()):
            if change in done and not _may_still_change(path):
                del self._unfinished[path]
                with suppress(OSError):  # It then counts as the run's until the run ends.
                    guard.undo.note_finished(path)


def _thread_state(thread: int) -> tuple[str, int]:
    """Return a thread's state letter, as `ps` shows it, and its processor time in ticks."""
    try:
        fields = Path(f"/proc/{thread}/stat").read_bytes().rpartition(b")")[2].split()
        return fields[0].decode(), int(fields[11]) + int(fields[12])
    except (OSError, IndexError):
        return "X", 0


def _has_returned(change: _PathChange) -> bool:
    """Return True if the thread has since slept, ended or computed, so that its call is over."""
    state, ticks = _thread_state(change.thread)
    return state in "SXZ" or ticks >= change.ticks + _TICKS_PAST_A_CALL


def _may_still_change(path: str) -> bool:
    """Return True if the file may be open for writing, or can be reached by another name."""
    try:
        status = os.lstat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    if not stat.S_ISREG(status.st_mode):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            # Linux grants a read lease only on a file that nobody has open for writing. Whoever
            # opens it during the lease sends us a signal, so it must be one that is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError:
        return True
    return status.st_nlink > 1
