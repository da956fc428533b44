"""The host name, user, hardware address and CPU count of a world."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from mregtest.interpreter import real
from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.worlds.axes.host.process_ids import ProcessIds
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.world import Draw

_CPU_COUNTS = (2, 1, 4, 3, 8, 5)
# No network card has this bit set in its address.
_MULTICAST_BIT = 1 << 40
_RESOLVERS = ("getaddrinfo", "gethostbyaddr", "gethostbyname", "gethostbyname_ex")


def user_name(draw: Draw) -> str:
    draw = draw.part("user name")
    return "plainuser" if draw.plain else f"user{draw.bytes('user', size=2).hex()}"


def _host_name(draw: Draw) -> str:
    draw = draw.part("host name")
    return "plainhost" if draw.plain else f"host{draw.bytes('name', size=3).hex()}"


def _cpu_count(draw: Draw) -> int:
    return draw.part("CPU count").pick(_CPU_COUNTS)


def _hardware_address(draw: Draw) -> int:
    return int.from_bytes(draw.part("hardware address").bytes("node", size=6)) & ~_MULTICAST_BIT


class Machine:
    """Patches the functions that describe the machine, and those that take its names back."""

    def __init__(self, context: AxisContext, draw: Draw, process_ids: ProcessIds) -> None:
        self._context = context
        self._process_ids = process_ids
        self._user = user_name(draw)
        self._chosen_cpus: frozenset[int] = frozenset()  # Empty until the user sets some.
        # An observer can give single callers the plain world's name, so that must resolve too.
        self._host_names = (_host_name(draw), _host_name(Draw("host", 0, 0)))

    def install(self) -> None:
        self._answer(os, "cpu_count", _cpu_count)
        self._answer(os, "process_cpu_count", _cpu_count)
        self._answer(os, "getlogin", user_name)
        if hasattr(os, "sched_getaffinity"):
            self._real_cpus = sorted(os.sched_getaffinity(0))
            wrap(os, "sched_getaffinity", self._wrap_getaffinity)
            wrap(os, "sched_setaffinity", self._wrap_setaffinity)
        wrap(os, "uname", self._wrap_uname)
        after_import("getpass", lambda getpass: wrap(getpass, "getuser", self._wrap_getuser))
        after_import("platform", self._patch_platform)
        after_import("pwd", self._patch_pwd)
        after_import("socket", self._patch_socket)
        after_import("uuid", lambda uuid: self._answer(uuid, "getnode", _hardware_address))

    def _answer(self, module: Any, name: str, value_of: Callable[[Draw], object]) -> None:
        """Make a function without arguments return `value_of(draw)`."""

        def wrapper(original: Function) -> Function:
            def answer() -> Any:
                draw = self._context.consult("host")
                return original() if draw is None else value_of(draw)

            return answer

        wrap(module, name, wrapper)

    def _wrap_getaffinity(self, original: Function) -> Function:
        def sched_getaffinity(pid: int, /) -> Any:
            pid = self._process_ids.real_pid(pid)
            draw = self._context.consult("host") if pid in (0, real.getpid()) else None
            if draw is None:
                return original(pid)
            return set(self._chosen_cpus or range(_cpu_count(draw)))

        return sched_getaffinity

    def _wrap_setaffinity(self, original: Function) -> Function:
        def sched_setaffinity(pid: int, mask: Iterable[int], /) -> None:
            """Let each of the world's CPUs stand for one of the machine's."""
            cpus, draw = frozenset(mask), self._context.consult("host")
            if draw is None or not all(type(cpu) is int and cpu >= 0 for cpu in cpus):
                original(pid, cpus)
                return
            cpus &= frozenset(range(_cpu_count(draw)))
            original(pid, {self._real_cpus[cpu % len(self._real_cpus)] for cpu in cpus})
            if self._process_ids.real_pid(pid) in (0, real.getpid()):
                self._chosen_cpus = cpus

        return sched_setaffinity

    def _wrap_uname(self, original: Function) -> Function:
        def uname() -> Any:
            found = original()
            draw = self._context.consult("host")
            if draw is None:
                return found
            system, _, *rest = found
            return type(found)((system, _host_name(draw), *rest))

        return uname

    def _wrap_getuser(self, original: Function) -> Function:
        def getuser() -> Any:
            # The original reads the environment, where the user's code may have put its own name.
            found = original()
            draw = self._context.consult("host")
            return user_name(draw) if draw and found == self._user else found

        return getuser

    def _patch_platform(self, platform: Any) -> None:
        assign(platform, "_uname_cache", None)
        # The original answers from that cache, so only its first call would count as a use.
        self._answer(platform, "node", _host_name)

    def _patch_pwd(self, pwd: Any) -> None:
        """Give the real account's entry the world's user name."""

        def wrap_getpwuid(original: Function) -> Function:
            def getpwuid(uid: int, /) -> Any:
                entry = original(uid)
                draw = self._context.consult("host") if uid == os.getuid() else None
                return entry if draw is None else type(entry)((user_name(draw), *entry[1:]))

            return getpwuid

        def wrap_getpwnam(original: Function) -> Function:
            return lambda name: pwd.getpwuid(os.getuid()) if name == self._user else original(name)

        wrap(pwd, "getpwuid", wrap_getpwuid)
        wrap(pwd, "getpwnam", wrap_getpwnam)

    def _patch_socket(self, socket: Any) -> None:
        """Report the world's host name, and make it resolve as `localhost`."""

        def real_host(host: Any) -> Any:
            return "localhost" if isinstance(host, str) and host in self._host_names else host

        def wrap_resolver(original: Function) -> Function:
            return lambda host, *args, **kwargs: original(real_host(host), *args, **kwargs)

        def wrap_method(original: Function) -> Function:
            def method(sock: Any, *args: Any) -> Any:
                # Each of these methods takes the address last.
                if args and isinstance(args[-1], tuple) and args[-1]:
                    host, *rest = args[-1]
                    args = (*args[:-1], (real_host(host), *rest))
                return original(sock, *args)

            return method

        def wrap_getfqdn(original: Function) -> Function:
            def getfqdn(name: str = "") -> Any:
                is_this_host = name.strip() in ("", "0.0.0.0", "::", *self._host_names)
                return socket.gethostname() if is_this_host else original(name)

            return getfqdn

        self._answer(socket, "gethostname", _host_name)
        wrap(socket, "getfqdn", wrap_getfqdn)
        for name in _RESOLVERS:
            wrap(socket, name, wrap_resolver)
        for name in ("bind", "connect", "connect_ex", "sendto"):
            wrap(socket.socket, name, wrap_method)
