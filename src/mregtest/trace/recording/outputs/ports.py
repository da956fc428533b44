"""Masks the ports that the system chose, which differ from run to run."""

import re
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from mregtest.interpreter.patching import Function, after_import, wrap

_PORT = re.compile(rb"(?<![\d.])\d{4,5}(?!\d|\.\d)")


class ChosenPorts:
    """The ports of the running test, of fixtures that outlast it, and of servers that are open.

    Others are forgotten, since any number in a trace may happen to equal one.
    """

    def __init__(self) -> None:
        self._ports: set[bytes] = set()
        self._lasting: set[bytes] = set()
        self._servers: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()

    def install(self) -> None:
        after_import("socket", self._patch)

    def keep(self) -> None:
        """Go on masking the present ports in all later tests."""
        self._lasting |= self._ports

    def begin(self) -> None:
        """Start a test."""
        still_open = {port for server, port in self._servers.items() if server.fileno() >= 0}
        self._ports = self._lasting | still_open

    def mask(self, line: bytes) -> bytes:
        if not self._ports or not any(port in line for port in tuple(self._ports)):
            return line
        return _PORT.sub(lambda found: b"0" if found[0] in self._ports else found[0], line)

    def _note(self, address: object) -> bytes:
        port = b"%d" % address[1] if type(address) is tuple and type(address[1]) is int else b""
        self._ports.update(filter(None, [port]))
        return port

    def _patch(self, socket: Any) -> None:
        def wrap_bind(usual: Function) -> Function:
            def bind(server: Any, address: Any, /) -> None:
                usual(server, address)
                if type(address) is tuple and address[1:2] == (0,):
                    self._servers[server] = self._note(server.getsockname())

            return bind

        def wrap_client(usual: Function) -> Function:
            def call(client: Any, /, *arguments: Any) -> Any:
                try:
                    return usual(client, *arguments)
                finally:
                    with suppress(OSError):
                        if client.family in (socket.AF_INET, socket.AF_INET6):
                            self._note(client.getsockname())

            return call

        def wrap_accept(usual: Function) -> Function:
            def accept(server: Any) -> Any:
                connection, address = usual(server)
                self._note(address)
                return connection, address

            return accept

        wrap(socket.socket, "bind", wrap_bind)
        wrap(socket.socket, "accept", wrap_accept)
        for name in ("connect", "connect_ex", "sendto"):
            wrap(socket.socket, name, wrap_client)
