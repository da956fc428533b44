"""The `host` axis: process id, host name, user, CPU count and umask."""

import os
import sys
from typing import Any

from mregtest.model.world import Draw
from mregtest.runtime import real
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.patching import Function, after_import, replace, wrap

# Linux allows 2**22 pids and other systems use fewer, so ours never name another process.
_FIRST_PID = 5_000_000
_CPU_COUNTS = (2, 1, 4, 3, 8, 5)
_UMASKS = (0o022, 0o077, 0o002, 0o027)
_MULTICAST = 1 << 40

# These pass pids between processes, or name things by them that the whole machine shares.
_NEED_REAL_PIDS = frozenset(
    {
        *("asyncio", "concurrent", "multiprocessing", "subprocess", "tempfile"),
        *("billiard", "coverage", "distributed", "execnet", "joblib", "loky", "psutil"),
    }
)
_TAKE_A_PID = (
    *("getpgid", "getsid", "kill", "killpg", "pidfd_open", "setpgid"),
    *("sched_getparam", "sched_getscheduler", "sched_setaffinity", "sched_setparam"),
    "sched_setscheduler",
)
_RESOLVERS = ("getaddrinfo", "gethostbyaddr", "gethostbyname", "gethostbyname_ex")


def variables(draw: Draw | None) -> dict[str, str | None]:
    if draw is None:
        return {}
    return dict.fromkeys(("USER", "LOGNAME", "USERNAME"), _user(draw))


def _user(draw: Draw) -> str:
    return "plainuser" if draw.plain else f"user{draw.bytes('user', size=2).hex()}"


def _host_name(draw: Draw) -> str:
    return "plainhost" if draw.plain else f"host{draw.bytes('name', size=3).hex()}"


def _cpu_count(draw: Draw) -> int:
    return draw.pick(_CPU_COUNTS)


def _pid(draw: Draw, lineage: str | None) -> int:
    return _FIRST_PID + draw.number("pid", lineage) % _FIRST_PID


def _node(draw: Draw) -> int:
    return int.from_bytes(draw.bytes("node", size=6)) & ~_MULTICAST


class Host:
    def __init__(self, context: AxisContext, draw: Draw) -> None:
        self._context = context
        self._draw = draw
        self._names = (_host_name(draw), _host_name(Draw("host", 0, 0)))
        # Each pid that was handed out, with the function that tells the real one.
        self._pids: dict[int, Function] = {}
        # A child inherits its umask, which its parent may have set on purpose.
        if not context.lineage:
            os.umask(draw.pick(_UMASKS))
        self._patch_pids()
        self._answer(os, "cpu_count", _cpu_count)
        self._answer(os, "process_cpu_count", _cpu_count)
        self._answer(os, "getlogin", _user)
        wrap(os, "sched_getaffinity", self._affinity)
        wrap(os, "uname", self._uname)
        after_import("getpass", lambda module: wrap(module, "getuser", self._environment_user))
        after_import("platform", self._patch_platform)
        after_import("psutil", self._patch_psutil)
        after_import("pwd", self._patch_pwd)
        after_import("socket", self._patch_socket)
        after_import("uuid", lambda module: self._answer(module, "getnode", _node))

    def forked(self) -> None:
        self._pids = {pid: real.getppid for pid, tell in self._pids.items() if tell is real.getpid}

    def _answer(self, module: Any, name: str, value: Function) -> None:
        def answering(original: Function) -> Function:
            def answer() -> Any:
                draw = self._context.consult("host")
                return original() if draw is None else value(draw)

            return answer

        wrap(module, name, answering)

    def _patch_pids(self) -> None:
        def parent() -> str | None:
            return self._context.lineage.rpartition("/")[0] if self._context.lineage else None

        replace(os, "getpid", self._pid_of(lambda: self._context.lineage, real.getpid))
        replace(os, "getppid", self._pid_of(parent, real.getppid))
        for name in _TAKE_A_PID:
            wrap(os, name, self._translating)
        for name in ("getpriority", "setpriority"):
            wrap(os, name, lambda original: self._translating(original, 1))
        after_import("resource", lambda module: wrap(module, "prlimit", self._translating))

    def _pid_of(self, lineage: Function, tell_real: Function) -> Function:
        def getpid() -> Any:
            caller = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
            draw = None if caller in _NEED_REAL_PIDS else self._context.consult("host")
            if draw is None:
                return tell_real()
            pid = _pid(draw, lineage())
            self._pids[pid] = tell_real
            return pid

        return getpid

    def _real_pid(self, pid: Any) -> Any:
        return self._pids[pid]() if isinstance(pid, int) and pid in self._pids else pid

    def _translating(self, original: Function, position: int = 0) -> Function:
        def translated(*args: Any, **kwargs: Any) -> Any:
            if len(args) > position:
                args = (*args[:position], self._real_pid(args[position]), *args[position + 1 :])
            if "pid" in kwargs:
                kwargs["pid"] = self._real_pid(kwargs["pid"])
            return original(*args, **kwargs)

        return translated

    def _affinity(self, original: Function) -> Function:
        def sched_getaffinity(pid: int, /) -> Any:
            pid = self._real_pid(pid)
            draw = self._context.consult("host") if pid in (0, real.getpid()) else None
            return original(pid) if draw is None else set(range(_cpu_count(draw)))

        return sched_getaffinity

    def _uname(self, original: Function) -> Function:
        def uname() -> Any:
            found, draw = original(), self._context.consult("host")
            return found if draw is None else type(found)((found[0], _host_name(draw), *found[2:]))

        return uname

    def _environment_user(self, original: Function) -> Function:
        def getuser() -> Any:
            found, draw = original(), self._context.consult("host")
            return _user(draw) if draw and found == _user(self._draw) else found

        return getuser

    def _patch_platform(self, platform: Any) -> None:
        platform._uname_cache = None
        # The original answers from that cache, where the seam would see only the first call.
        self._answer(platform, "node", _host_name)

    def _patch_psutil(self, psutil: Any) -> None:
        wrap(psutil.Process, "__init__", lambda original: self._translating(original, 1))
        wrap(psutil, "pid_exists", self._translating)

    def _patch_pwd(self, pwd: Any) -> None:
        def renaming(original: Function) -> Function:
            def getpwuid(uid: int, /) -> Any:
                entry = original(uid)
                draw = self._context.consult("host") if uid == os.getuid() else None
                return entry if draw is None else type(entry)((_user(draw), *entry[1:]))

            return getpwuid

        def knowing_the_user(original: Function) -> Function:
            user = _user(self._draw)
            return lambda name: pwd.getpwuid(os.getuid()) if name == user else original(name)

        wrap(pwd, "getpwuid", renaming)
        wrap(pwd, "getpwnam", knowing_the_user)

    def _patch_socket(self, socket: Any) -> None:
        def local(host: Any) -> Any:
            return "localhost" if isinstance(host, str) and host in self._names else host

        def resolving(original: Function) -> Function:
            return lambda host, *args, **kwargs: original(local(host), *args, **kwargs)

        def addressing(original: Function) -> Function:
            def method(sock: Any, *args: Any) -> Any:
                if args and isinstance(args[-1], tuple) and args[-1]:
                    args = (*args[:-1], (local(args[-1][0]), *args[-1][1:]))
                return original(sock, *args)

            return method

        def qualifying(original: Function) -> Function:
            def getfqdn(name: str = "") -> Any:
                own = name.strip() in ("", "0.0.0.0", "::", *self._names)
                return socket.gethostname() if own else original(name)

            return getfqdn

        self._answer(socket, "gethostname", _host_name)
        wrap(socket, "getfqdn", qualifying)
        for name in _RESOLVERS:
            wrap(socket, name, resolving)
        for name in ("bind", "connect", "connect_ex", "sendto"):
            wrap(socket.socket, name, addressing)
