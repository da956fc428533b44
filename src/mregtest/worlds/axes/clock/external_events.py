"""Tells whether a wait could be ended by something that runs on real time."""

import _signal  # type: ignore[import-not-found]
import os
import sys
import weakref
from contextlib import suppress
from typing import Any

from mregtest.interpreter import audit_hook, real
from mregtest.interpreter.patching import Function, wrap

_waitid = getattr(os, "waitid", None)


class ExternalEvents:
    """Watches for the sources of such events: sockets, child processes and alarm signals."""

    def __init__(self) -> None:
        self._tried_to_connect = False
        self._started_process = False
        self._sockets: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        audit_hook.listen("socket.bind", self._note_socket)
        for event in ("socket.connect", "socket.sendto"):
            audit_hook.listen(event, self._note_connection)
        if sys.platform == "win32":
            self._children = _WindowsChildren()
        elif _waitid is None:
            for event in ("subprocess.Popen", "os.fork", "os.posix_spawn"):
                audit_hook.listen(event, self._note_process)

    def begin(self) -> None:
        self._tried_to_connect = False

    def may_come_within(self, seconds: float) -> bool:
        """Return True if an external event is possible in the next `seconds` of real time."""
        return (
            self._tried_to_connect
            or self._has_socket()
            or self._has_child()
            or _alarm_within(seconds)
        )

    def _note_socket(self, arguments: tuple[Any, ...]) -> None:
        with suppress(TypeError):
            self._sockets[id(arguments[0])] = arguments[0]

    def _note_connection(self, arguments: tuple[Any, ...]) -> None:
        # A refused connection leaves no socket, but the retry loop around it waits for a server.
        self._tried_to_connect = True
        self._note_socket(arguments)

    def _note_process(self, arguments: tuple[Any, ...]) -> None:
        self._started_process = True

    def _has_socket(self) -> bool:
        sockets = (reference() for reference in self._sockets.valuerefs())
        return any(sock is not None and sock.fileno() != -1 for sock in sockets)

    def _has_child(self) -> bool:
        if sys.platform == "win32":
            return self._children.is_any_alive()
        if _waitid is None:
            return self._started_process
        try:
            _waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return False
        return not _only_idle_helpers()


if sys.platform == "win32":
    import _winapi

    class _WindowsChildren:
        """The processes that this one has started. Windows has no call that lists them."""

        def __init__(self) -> None:
            self._handles: set[int] = set()
            wrap(_winapi, "CreateProcess", self._wrap_create)

        def _wrap_create(self, original: Function) -> Function:
            def create(*arguments: Any) -> Any:
                _, _, pid, _ = created = original(*arguments)
                self._handles.add(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid))
                return created

            return create

        def is_any_alive(self) -> bool:
            for handle in self._handles.copy():
                if _winapi.WaitForSingleObject(handle, 0) != _winapi.WAIT_TIMEOUT:
                    self._handles.remove(handle)
                    _winapi.CloseHandle(handle)
            return bool(self._handles)


def _only_idle_helpers() -> bool:
    """Return True if the only children are the two helpers that `multiprocessing` keeps.

    Those live as long as this process, and never act by themselves.
    """
    tracker, server, process = (
        sys.modules.get(f"multiprocessing.{name}")
        for name in ("resource_tracker", "forkserver", "process")
    )
    if tracker is None or getattr(process, "_children", None):
        return False
    helpers = {
        getattr(getattr(tracker, "_resource_tracker", None), "_pid", None),
        getattr(getattr(server, "_forkserver", None), "_forkserver_pid", None),
    }
    try:
        for task in real.listdir("/proc/self/task"):
            with real.open(f"/proc/self/task/{task}/children", "rb") as children:
                if not helpers.issuperset(map(int, children.read().split())):
                    return False
    except OSError:
        return False
    return True


def _alarm_within(seconds: float) -> bool:
    # Windows has no interval timers.
    if not hasattr(_signal, "getitimer"):
        return False
    return bool(0 < _signal.getitimer(_signal.ITIMER_REAL)[0] <= seconds)


def is_blocked(native_id: int | None) -> bool:
    """Return True if the system reports the thread as blocked, and False if it cannot tell."""
    try:
        with real.open(f"/proc/self/task/{native_id}/stat", "rb", buffering=0) as status:
            return status.read().rpartition(b") ")[2][:1] == b"S"
    except OSError:
        return False
