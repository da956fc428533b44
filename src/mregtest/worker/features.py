"""What a worker asks of the features that build on it.

Each has a module `in_worker` in its own folder. That is imported by name when a run needs it, so
other runs spend no start-up time on it, and the worker depends on no feature.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager

    from mregtest.trace.encoding import Encoder
    from mregtest.trace.secrets.known import Secrets
    from mregtest.worker.protocol.examples import ActionSequences
    from mregtest.worker.protocol.experiments import Experiment
    from mregtest.worker.protocol.requests import PlannedCall
    from mregtest.worker.runtime import Runtime
    from mregtest.worker.session import Session


class Cassette(Protocol):
    """The cassette of one call."""

    digest: str | None

    def running(self) -> AbstractContextManager[None]: ...


class Cassettes(Protocol):
    SEEN: Secrets  # The credentials that requests and responses have shown so far.

    def preload(self) -> None: ...
    def refusing(self) -> AbstractContextManager[None]: ...
    def Cassette(self, session: Session, name: str, *, watched: bool) -> Cassette: ...


class Conformance(Protocol):
    def draw(self, session: Session, factory: Callable[[], Any]) -> ActionSequences: ...
    def play(
        self,
        session: Session,
        factory: Callable[[], Any],
        encoder: Encoder,
        record: Callable[[bytes], None],
    ) -> None: ...


class Explain(Protocol):
    def start_experiment(
        self,
        runtime: Runtime,
        experiment: Experiment,
        before: list[Callable[[PlannedCall], None]] | None,
    ) -> None: ...


class Suggest(Protocol):
    def install(self, packages: set[str], send: Callable[[object], None]) -> None: ...


def cassettes() -> Cassettes:
    return cast("Cassettes", import_module("mregtest.cassettes.in_worker"))


def conformance() -> Conformance:
    return cast("Conformance", import_module("mregtest.conformance.in_worker"))


def explain() -> Explain:
    return cast("Explain", import_module("mregtest.explain.in_worker"))


def suggest() -> Suggest:
    return cast("Suggest", import_module("mregtest.suggest.in_worker"))
