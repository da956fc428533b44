"""Plays a cassette around one call with the network closed, or records it from the service."""

import os
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mregtest._errors import UsageError
from mregtest.cassettes.errors import NEEDS_EXTRA, CassetteMiss, NotRecorded
from mregtest.cassettes.exchanges import Exchange, HttpRequest, parsed_json
from mregtest.cassettes.http_redaction import SEEN, Redactor, scrubbed_request
from mregtest.cassettes.playback import Playback
from mregtest.cassettes.store import (
    CassetteStore,
    check_name,
    digest_of,
    exchanges_for,
    parse_cassette,
)
from mregtest.cassettes.wire import (
    header_pairs,
    request_from_vcr,
    response_for_vcr,
    response_from_vcr,
)
from mregtest.interpreter import real
from mregtest.worker.confinement.closed_network import NETWORK, Refusal
from mregtest.worker.drivers.watched_modules import Memoised
from mregtest.worker.protocol.requests import RecordCassetteRequest
from mregtest.worker.session import Session
from mregtest.worlds.axes.clock.run_clock import VirtualClock

if TYPE_CHECKING:
    from mregtest.worlds.axes.clock.timeline import Timeline

_REDACTOR = Redactor(SEEN)
_made_requests: set[str] = set()  # The scenarios that have made a request in this process.


def _redacted(vcr_request: Any) -> HttpRequest:
    return _REDACTOR.request(request_from_vcr(vcr_request), header_pairs(vcr_request.headers))


class Cassette:
    """The cassette of one call of a scenario. It plays, unless the worker was asked to record."""

    def __init__(self, session: Session, name: str, *, watched: bool) -> None:
        check_name(name)
        try:
            # Imported here because vcrpy is optional.
            from mregtest.cassettes.clients import intercepted
        except ImportError as error:
            raise UsageError(f"{NEEDS_EXTRA} ({error})") from error
        _REDACTOR.learn_environment()
        self._session = session
        self._live = isinstance(session.request, RecordCassetteRequest)
        self._service = (
            _CassetteRecorder(session) if self._live else _CassettePlayer(session, name, watched)
        )
        self._intercepted = intercepted
        self.digest = self._service.digest

    @contextmanager
    def running(self) -> Iterator[None]:
        schedule = self._session.runtime.installed_world.schedule
        delay = None if self._live else schedule.event_loops.delay_answer
        with (
            self._service.running(),
            self._intercepted(self._service, live=self._live, delay=delay),
        ):
            yield


def preload() -> None:
    """Import vcrpy and its stubs, if they are installed.

    vcrpy imports every HTTP client that it finds, which must not count against a mutant's time
    limit.
    """
    with suppress(ImportError):  # The first call that needs it says how to install it.
        import_module("mregtest.cassettes.clients")
    for client in ("aiohttp", "httpx", "requests", "urllib3"):
        with suppress(ImportError):
            import_module(f"vcr.stubs.{client}_stubs")


def refusing() -> AbstractContextManager[None]:
    """Return a context that refuses every connection.

    pytest runs a test even if its cassette cannot be played, and that test must stay offline.
    """
    _REDACTOR.learn_environment()
    return NETWORK.network_closed([])


def _record_command(session: Session) -> str:
    """Return the shell command that records the cassette of the current scenario."""
    boot = session.boot
    where = boot.target
    if where.endswith(".py") and where.startswith(boot.root + os.sep):
        where = Path(where).relative_to(boot.root).as_posix()
    target = session.meter.name if boot.kind == "test" else f"{where}:{session.meter.name}"
    return shlex.join(["mregtest", "cassettes", "record", target])


class _CassettePlayer:
    """A `Service` that answers from a stored cassette, and notes each request that it lacks."""

    def __init__(self, session: Session, name: str, watched: bool) -> None:
        self._session = session
        self._name = name
        self._watched = watched
        self._command = _record_command(session)
        cassette_store = CassetteStore(Path(session.boot.replays))
        content = cassette_store.intact(name, self._command)
        self.digest = digest_of(content)
        self._playback = Playback(
            exchanges_for(parse_cassette(content, cassette_store.path(name)), session.meter.name)
        )
        self._missed: list[HttpRequest] = []
        self._refused: list[Refusal] = []
        self._process = real.getpid()

    def respond(self, vcr_request: Any) -> dict[str, Any]:
        request = _redacted(vcr_request)
        self._trace(request)
        response = self._playback.next_response(request)
        if response is None:
            response = self._playback.next_response(scrubbed_request(request, SEEN))
        if response is None:
            self._missed.append(request)
            if real.getpid() != self._process:
                NETWORK.report(str(scrubbed_request(request, SEEN)))
            raise NotRecorded(f"the cassette {self._name!r} has no answer to this request")
        return response_for_vcr(response)

    def _trace(self, request: HttpRequest) -> None:
        """Add a request to the trace of a test. A declared scenario traces only what it emits."""
        events = self._session.runtime.events
        if (trace := events.active_trace()) is not None and trace.traces_outputs:
            body = parsed_json(request.body) or request.body
            events.add(trace, "request", request.method, {"url": request.url, "body": body})

    def note_response(self, vcr_request: Any, vcr_response: dict[str, Any]) -> None:
        raise AssertionError("a request reached the service while a cassette played")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Close the network for one call, and raise afterwards if the cassette fell short."""
        try:
            with NETWORK.network_closed(self._refused):
                yield
        except MemoryError:
            raise
        except BaseException:
            self._raise_if_missed()
            raise
        self._raise_if_missed()
        if len(self._playback.unplayed_requests) < len(self._playback.requests):
            _made_requests.add(self._session.meter.name)
        elif self._watched and self._session.meter.name in _made_requests:
            raise Memoised(
                "a later call handed back a memoised result without making any request. "
                "Clear the cache at the start of the scenario, or build its objects anew."
            )

    def _raise_if_missed(self) -> None:
        """Raise CassetteMiss if a request had no response or a connection was refused.

        The scenario may have swallowed the error that it got at the time.
        """
        if self._session.stopping:
            return
        if self._missed:
            self._session.meter.is_unanswered = True
            request = scrubbed_request(self._missed[0], SEEN)
            lines = [
                f"there is no answer in the cassette {self._name!r} to {request}",
                *self._playback.explain(request),
                f"If the change is intended, record again: {self._command}",
            ]
            summary = f"a request is not in the cassette {self._name!r}"
        elif self._refused and self._refused[0].in_child:
            lines = [
                f"a child process was refused {self._refused[0].target}, since the cassette "
                f"{self._name!r} holds only the requests of the scenario's own process. "
                "Make the request there, or replace the child with a fake."
            ]
            summary = f"a child process went past the cassette {self._name!r}"
        elif self._refused:
            lines = [
                f"a connection to {self._refused[0].target} was refused, since the cassette "
                f"{self._name!r} answers only HTTP from requests, httpx, aiohttp and urllib. "
                "Replace that connection with a fake."
            ]
            summary = f"a connection went past the cassette {self._name!r}"
        else:
            return
        raise CassetteMiss(summary) from LookupError("\n".join(lines))


class _ElapsedTime:
    """A timeline that only adds up the time that was slept or skipped."""

    elapsed = 0

    def advance(self, duration: int) -> None:
        self.elapsed += duration


class _RealSleepClock(VirtualClock):
    """`run.clock` during a recording.

    It reads as it will in a replay, but also sleeps for real, since the service may need the time.
    """

    def __init__(self) -> None:
        super().__init__(cast("Timeline", _ElapsedTime()))

    def sleep(self, seconds: float) -> None:
        super().sleep(seconds)
        real.sleep(seconds)


class _CassetteRecorder:
    """A `Service` that lets requests through, and collects the exchanges.

    It writes no file. It sends the controller the exchanges and the secrets to remove from them.
    """

    digest = None

    def __init__(self, session: Session) -> None:
        self._session = session
        self._requests: dict[Any, HttpRequest] = {}
        self._exchanges: dict[Any, Exchange] = {}
        self._problems: list[str] = []

    def respond(self, vcr_request: Any) -> None:
        self._requests[vcr_request] = _redacted(vcr_request)

    def note_response(self, vcr_request: Any, vcr_response: dict[str, Any]) -> None:
        try:
            response = response_from_vcr(vcr_response)
        except UsageError as error:
            self._problems.append(str(error))
            del self._requests[vcr_request]
        else:
            self._exchanges[vcr_request] = Exchange(
                self._requests[vcr_request], _REDACTOR.response(response)
            )

    @contextmanager
    def running(self) -> Iterator[None]:
        installed_world = self._session.runtime.installed_world
        usual = installed_world.clock
        if not isinstance(usual, VirtualClock):
            installed_world.clock = _RealSleepClock()
        try:
            yield
        finally:
            installed_world.clock = usual
            self._session.channel.send("note", {"cassette": self._collected()})

    def _collected(self) -> dict[str, Any]:
        """Return the exchanges in the order of their requests, with problems and secrets."""
        asked, answered = dict(self._requests), self._exchanges
        unanswered = [
            f"{request} got no response. Check that the service is up."
            for vcr_request, request in asked.items()
            if vcr_request not in answered
        ]
        return {
            "exchanges": [answered[key].stored() for key in asked if key in answered],
            "problems": self._problems + unanswered,
            "secrets": list(SEEN.values),
        }
