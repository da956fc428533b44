"""A cassette around one call: played with the network closed, or recorded from the service."""

import os
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mregtest.model.errors import UsageError
from mregtest.model.requests import RecordCassetteRequest
from mregtest.runtime import real
from mregtest.runtime.axes.clock.run_clock import VirtualClock
from mregtest.runtime.cassettes.errors import (
    NEEDS_EXTRA,
    NO_ANSWER,
    CassetteMiss,
    Memoised,
    NotRecorded,
)
from mregtest.runtime.cassettes.exchanges import Exchange, Question
from mregtest.runtime.cassettes.guard import GUARD, Refusal
from mregtest.runtime.cassettes.playback import Playback
from mregtest.runtime.cassettes.redaction import SEEN, Redactor, scrubbed_question
from mregtest.runtime.cassettes.store import CassetteStore, check_name, digest_of, take_of, takes_in
from mregtest.runtime.cassettes.wire import answer_of, header_pairs, question_of, response_for
from mregtest.runtime.session import Session

if TYPE_CHECKING:
    from mregtest.runtime.axes.clock.timeline import Timeline

_REDACTOR = Redactor(SEEN)
_have_asked: set[str] = set()  # The scenarios that made a request earlier in this process.


def _redacted(request: Any) -> Question:
    return _REDACTOR.question(question_of(request), header_pairs(request.headers))


class Cassette:
    def __init__(self, session: Session, name: str, *, watched: bool) -> None:
        check_name(name)
        try:
            from mregtest.runtime.cassettes.clients import intercepted
        except ImportError as error:
            raise UsageError(f"{NEEDS_EXTRA} ({error})") from error
        _REDACTOR.learn_environment()
        self._session = session
        self._live = isinstance(session.request, RecordCassetteRequest)
        self._service = _Recorder(session) if self._live else _Player(session, name, watched)
        self._intercepted = intercepted
        self.digest = self._service.digest

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._service.running(), self._intercepted(self._service, live=self._live):
            yield


def refusing() -> AbstractContextManager[None]:
    """For a test that pytest runs although its cassette cannot be played."""
    _REDACTOR.learn_environment()
    return GUARD.network_closed([])


def _record_command(session: Session) -> str:
    boot = session.boot
    where = boot.target
    if where.endswith(".py") and where.startswith(boot.root + os.sep):
        where = Path(where).relative_to(boot.root).as_posix()
    target = session.call if boot.kind == "test" else f"{where}:{session.call}"
    return shlex.join(["mregtest", "cassettes", "record", target])


class _Player:
    def __init__(self, session: Session, name: str, watched: bool) -> None:
        self._session = session
        self._name = name
        self._watched = watched
        self._command = _record_command(session)
        cassette_store = CassetteStore(Path(session.boot.replays))
        content = cassette_store.intact(name, self._command)
        self.digest = digest_of(content)
        self._playback = Playback(
            take_of(takes_in(content, cassette_store.path(name)), session.call)
        )
        self._missed: list[Question] = []
        self._refused: list[Refusal] = []
        self._process = real.getpid()

    def respond(self, request: Any) -> dict[str, Any]:
        question = _redacted(request)
        answer = self._playback.answer(question) or self._playback.answer(
            scrubbed_question(question, SEEN)
        )
        if answer is None:
            self._missed.append(question)
            if real.getpid() != self._process:
                GUARD.report(str(scrubbed_question(question, SEEN)))
            raise NotRecorded(f"the cassette {self._name!r} has no answer to this request")
        return response_for(answer)

    def overhear(self, request: Any, response: dict[str, Any]) -> None:
        raise AssertionError("a request reached the service while a cassette played")

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with GUARD.network_closed(self._refused):
                yield
        except MemoryError:
            raise
        except BaseException:
            self._own_up()
            raise
        self._own_up()
        if len(self._playback.unasked) < len(self._playback.questions):
            _have_asked.add(self._session.call)
        elif self._watched and self._session.call in _have_asked:
            raise Memoised(
                "a later call handed back a memoised result without making any request. "
                "Clear the cache at the start of the scenario, or build its objects anew."
            )

    def _own_up(self) -> None:
        if self._session.stopping:
            return
        if self._missed:
            question = scrubbed_question(self._missed[0], SEEN)
            lines = [
                f"{NO_ANSWER} {self._name!r} to {question}",
                *self._playback.explain(question),
                f"If the change is intended, record again: {self._command}",
            ]
            config = f"a request is not in the cassette {self._name!r}"
        elif self._refused and self._refused[0].in_child:
            lines = [
                f"a child process was refused {self._refused[0].target}, since the cassette "
                f"{self._name!r} holds only the requests of the scenario's own process. "
                "Make the request there, or replace the child with a fake."
            ]
            config = f"a child process went past the cassette {self._name!r}"
        elif self._refused:
            lines = [
                f"a connection to {self._refused[0].target} was refused, since the cassette "
                f"{self._name!r} answers only HTTP from requests, httpx, aiohttp and urllib. "
                "Replace that connection with a fake."
            ]
            config = f"a connection went past the cassette {self._name!r}"
        else:
            return
        raise CassetteMiss(config) from LookupError("\n".join(lines))


class _Elapsed:
    elapsed = 0

    def advance(self, duration: int) -> None:
        self.elapsed += duration


class _PatientClock(VirtualClock):
    """Reads as `run.clock` will in a replay, and sleeps for real, as the service needs."""

    def __init__(self) -> None:
        super().__init__(cast("Timeline", _Elapsed()))

    def sleep(self, seconds: float) -> None:
        super().sleep(seconds)
        real.sleep(seconds)


class _Recorder:
    """Writes nothing itself. The controller gets the exchanges, and the secrets to take out."""

    digest = None

    def __init__(self, session: Session) -> None:
        self._session = session
        self._asked: dict[Any, Question] = {}
        self._exchanges: dict[Any, Exchange] = {}
        self._problems: list[str] = []

    def respond(self, request: Any) -> None:
        self._asked[request] = _redacted(request)

    def overhear(self, request: Any, response: dict[str, Any]) -> None:
        try:
            answer = answer_of(response)
        except UsageError as error:
            self._problems.append(str(error))
            del self._asked[request]
        else:
            self._exchanges[request] = Exchange(self._asked[request], _REDACTOR.answer(answer))

    @contextmanager
    def running(self) -> Iterator[None]:
        installed_world = self._session.installed_world
        usual = installed_world.clock
        if not isinstance(usual, VirtualClock):
            installed_world.clock = _PatientClock()
        try:
            yield
        finally:
            installed_world.clock = usual
            self._session.channel.send("note", {"cassette": self._take()})

    def _take(self) -> dict[str, Any]:
        asked, answered = dict(self._asked), self._exchanges
        silence = [
            f"{question} got no response. Check that the service is up."
            for request, question in asked.items()
            if request not in answered
        ]
        return {
            "exchanges": [answered[it].stored() for it in asked if it in answered],
            "problems": self._problems + silence,
            "secrets": list(SEEN.values),
        }
