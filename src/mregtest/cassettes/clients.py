"""Routes HTTP clients through vcrpy's stubs to a `Service`, which plays or records a cassette.

It uses vcrpy below its documented interface, so `pyproject.toml` bounds vcrpy's version.
"""

import http.client
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from types import FunctionType
from typing import Any, Protocol

import vcr.patch
from vcr.cassette import Cassette
from vcr.persisters.filesystem import CassetteNotFoundError
from vcr.record_mode import RecordMode
from vcr.request import Request
from vcr.stubs import compat

from mregtest.interpreter import patching

# The attributes that vcrpy patches and that are put back at once, as (module, owner, attribute).
_LEFT_ALONE = [
    # An application that is called in this process is code under test, not a service.
    *(
        (module, transport, method)
        for module in ("httpx", "httpx2")
        for transport in ("MockTransport", "WSGITransport", "ASGITransport")
        for method in ("handle_request", "handle_async_request")
    ),
    # The real connections of urllib3 look these up. Its pools still get the stubs.
    *(
        ("urllib3", "connection", name)
        for name in ("HTTPConnection", "HTTPSConnection", "VerifiedHTTPSConnection")
    ),
    ("aiohttp", "ClientSession", "_request"),
]
_ASYNCHRONOUS_SENDERS = [
    *((module, "AsyncHTTPTransport", "handle_async_request") for module in ("httpx", "httpx2")),
    ("aiohttp", "ClientSession", "_request"),
]


class Service(Protocol):
    """What HTTP clients talk to. Its requests and responses are in vcrpy's form."""

    def respond(self, request: Any) -> dict[str, Any] | None:
        """Return the response to a request, or None to send it to the real service."""

    def note_response(self, request: Any, response: dict[str, Any]) -> None:
        """Take note of the real service's response."""


class _NoFile:
    """A vcrpy persister that reads and writes nothing, since mregtest has a format of its own."""

    @staticmethod
    def load_cassette(path: str, serializer: object) -> None:
        raise CassetteNotFoundError

    @staticmethod
    def save_cassette(path: str, cassette: object, serializer: object) -> None:
        pass


class _ServiceCassette(Cassette):  # type: ignore[misc]
    """A vcrpy cassette that passes each request to a Service."""

    def __init__(self, service: Service, live: bool, path: str) -> None:
        mode = RecordMode.ALL if live else RecordMode.NONE
        super().__init__(path, persister=_NoFile, record_mode=mode)
        self.service = service

    def can_play_response_for(self, request: Any) -> bool:
        if not self.write_protected:
            self.service.respond(request)
        return bool(self.write_protected)

    def play_response(self, request: Any) -> dict[str, Any] | None:
        return self.service.respond(request)


@contextmanager
def intercepted(
    service: Service, *, live: bool, delay: Callable[[], Awaitable[None]] | None = None
) -> Iterator[None]:
    """Send requests to `service`, and give it the real responses when the block ends.

    Each answer to an asynchronous client is given only after `delay()`.
    """
    originals = list(_originals())
    with ExitStack() as stack:
        _correct_vcrpy(stack)
        cassette = stack.enter_context(_ServiceCassette.use(service=service, live=live, path=""))
        for owner, attribute, original in originals:
            stack.enter_context(patching.assign(owner, attribute, original))
        _intercept_aiohttp(stack, cassette)
        if delay is not None:
            _delay_answers(stack, delay)
        try:
            yield
        finally:
            for request, response in zip(cassette.requests, cassette.responses, strict=False):
                service.note_response(request, response)


def _delay_answers(stack: ExitStack, delay: Callable[[], Awaitable[None]]) -> None:
    def delayed(usual: patching.Function) -> patching.Function:
        async def send(*arguments: Any, **options: Any) -> Any:
            answer = await usual(*arguments, **options)
            await delay()
            return answer

        return send

    for module, name, method in _ASYNCHRONOUS_SENDERS:
        if owner := getattr(sys.modules.get(module), name, None):
            stack.enter_context(patching.wrap(owner, method, delayed))


def _originals() -> Iterator[tuple[object, str, object]]:
    """Yield the owner, name and present value of each attribute of `_LEFT_ALONE` that exists."""
    for module, name, attribute in _LEFT_ALONE:
        owner = getattr(sys.modules.get(module), name, None)
        if owner is not None and attribute in vars(owner):
            yield owner, attribute, vars(owner)[attribute]


def _correct_vcrpy(stack: ExitStack) -> None:
    """Make vcrpy safe for threads and independent of the hash seed, until `stack` closes."""
    # vcrpy 8 takes all its patches off while it makes a connection, so another thread's request
    # would escape. It need not, once the one constructor that looks its class up by name is safe.
    stack.enter_context(patching.assign(vcr.patch, "force_reset", nullcontext))
    if secure := getattr(http.client, "HTTPSConnection", None):
        usual = secure.__init__
        safe = FunctionType(
            usual.__code__, dict(vars(http.client)), None, usual.__defaults__, usual.__closure__
        )
        safe.__kwdefaults__ = usual.__kwdefaults__
        stack.enter_context(patching.assign(secure, "__init__", safe))
    # vcrpy lists headers from a set, which would make their order depend on the hash seed.
    stack.enter_context(patching.assign(compat, "get_headers", _headers_in_order))


def _headers_in_order(message: Any) -> Iterator[tuple[str, list[str]]]:
    for name in {name.lower(): name for name, _ in message.items()}.values():
        yield name, message.get_all(name)


def _aiohttp_headers(response: Any) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for name, value in response.headers.items():
        headers.setdefault(str(name), []).append(value)
    return headers


def _intercept_aiohttp(stack: ExitStack, cassette: _ServiceCassette) -> None:
    """Give every request of aiohttp a last middleware, which answers it, until `stack` closes.

    vcrpy's own hook sees a request before base URLs, forms, default credentials and redirects are
    applied. aiohttp has no public way to add a middleware to every session, so this uses three of
    its private names. An aiohttp of another major version is not intercepted: the closed network
    refuses its connections, and the call fails.
    """
    aiohttp = sys.modules.get("aiohttp")
    if aiohttp is None or not hasattr(aiohttp, "ClientMiddlewareType"):
        return
    if not aiohttp.__version__.startswith("3."):
        return
    usual = aiohttp.ClientSession._request
    stubs = import_module("vcr.stubs.aiohttp_stubs")

    async def middleware(outgoing: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
        if "Upgrade" in outgoing.headers:
            return await send(outgoing)
        body = await outgoing.body.as_bytes() if outgoing.body else b""
        request = Request(outgoing.method, str(outgoing.url), body, dict(outgoing.headers))
        response = cassette.service.respond(request)
        if response is None:
            async with await send(outgoing) as live:
                response = {
                    "status": {"code": live.status, "message": live.reason},
                    "headers": _aiohttp_headers(live),
                    "body": {"string": await live.read()},
                }
            cassette.append(request, response)
        played = stubs.build_response(request, response, ())
        played._raw_cookie_headers = tuple(played.headers.getall("Set-Cookie", ()))
        return played

    def request(session: Any, *arguments: Any, middlewares: Any = None, **options: Any) -> Any:
        own = session._middlewares if middlewares is None else middlewares
        return usual(session, *arguments, middlewares=(*(own or ()), middleware), **options)

    stack.enter_context(patching.assign(aiohttp.ClientSession, "_request", request))
