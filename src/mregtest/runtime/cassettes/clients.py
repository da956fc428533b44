"""Routes HTTP clients through vcrpy's stubs, to whatever stands in for the service."""

import http.client
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from types import FunctionType
from typing import Any, Protocol
from unittest import mock

import vcr.patch
from vcr.request import Request
from vcr.stubs import compat

# An application that is called in this process is code under test, not a service.
_IN_PROCESS = frozenset({"MockTransport", "WSGITransport", "ASGITransport"})
_LEFT_ALONE = frozenset({"ClientSession", "urllib3.connection", *_IN_PROCESS})


class Service(Protocol):
    def respond(self, request: Any) -> dict[str, Any] | None:
        """None sends the request to the real service."""

    def overhear(self, request: Any, response: dict[str, Any]) -> None:
        """Hear the real service's response, and put it in the form that the client is to get."""


class _Cassette:
    """All that vcrpy's stubs ask of a cassette."""

    _path = ""
    custom_patches = ()

    def __init__(self, service: Service, *, live: bool) -> None:
        self.write_protected = not live
        self.play_response = service.respond
        self.append = service.overhear

    def can_play_response_for(self, request: Any) -> bool:
        if not self.write_protected:
            self.play_response(request)
        return self.write_protected


@contextmanager
def intercepted(service: Service, *, live: bool) -> Iterator[None]:
    with ExitStack() as stack:
        for patcher in [*_corrections(), *_aiohttp(service)]:
            stack.enter_context(patcher)
        for patcher in vcr.patch.CassettePatcherBuilder(_Cassette(service, live=live)).build():
            target = patcher.getter() if hasattr(patcher, "getter") else None
            if getattr(target, "__name__", None) not in _LEFT_ALONE:
                stack.enter_context(patcher)
        yield


def _corrections() -> Iterator[Any]:
    # vcrpy takes all its patches off while it makes a connection, so another thread's request
    # would escape. It need not, once the one constructor that looks its class up by name is safe.
    yield mock.patch.object(vcr.patch, "force_reset", nullcontext)
    if secure := getattr(http.client, "HTTPSConnection", None):
        usual = secure.__init__
        safe = FunctionType(
            usual.__code__, dict(vars(http.client)), None, usual.__defaults__, usual.__closure__
        )
        safe.__kwdefaults__ = usual.__kwdefaults__
        yield mock.patch.object(secure, "__init__", safe)
    # vcrpy lists headers from a set, which would make their order depend on the hash seed.
    yield mock.patch.object(compat, "get_headers", _headers_in_order)


def _headers_in_order(message: Any) -> Iterator[tuple[str, list[str]]]:
    for name in {name.lower(): name for name, _ in message.items()}.values():
        yield name, message.get_all(name)


def _aiohttp(service: Service) -> Iterator[Any]:
    """vcrpy's own hook comes before base URLs, forms, default credentials and redirects."""
    aiohttp = sys.modules.get("aiohttp")
    if aiohttp is None or not hasattr(aiohttp, "ClientMiddlewareType"):
        return
    usual = aiohttp.ClientSession._request
    stubs = import_module("vcr.stubs.aiohttp_stubs")

    async def answer(outgoing: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
        if "Upgrade" in outgoing.headers:
            return await send(outgoing)
        body = await outgoing.body.as_bytes() if outgoing.body else b""
        request = Request(outgoing.method, str(outgoing.url), body, dict(outgoing.headers))
        response = service.respond(request)
        if response is None:
            async with await send(outgoing) as live:
                response = {
                    "status": {"code": live.status, "message": live.reason},
                    "headers": stubs._serialize_headers(live.headers),
                    "body": {"string": await live.read()},
                }
            service.overhear(request, response)
        played = stubs.build_response(request, response, ())
        played._raw_cookie_headers = tuple(played.headers.getall("Set-Cookie", ()))
        return played

    def request(session: Any, *arguments: Any, middlewares: Any = None, **options: Any) -> Any:
        own = session._middlewares if middlewares is None else middlewares
        return usual(session, *arguments, middlewares=(*(own or ()), answer), **options)

    yield mock.patch.object(aiohttp.ClientSession, "_request", request)
