"""Applies a scenario's `constants` and `cassette` options around one call or test."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Protocol

from mregtest._errors import UsageError
from mregtest._scenario import ScenarioOptions
from mregtest.trace.secrets.scrubbing import scrub_events
from mregtest.worker import features
from mregtest.worker.protocol.results import CallResult
from mregtest.worker.session import Session


class Trace(Protocol):
    """Takes the encoded events of one call. `close` returns their hash."""

    def add(self, line: bytes) -> None: ...
    def close(self) -> str: ...


@contextmanager
def call_context(
    session: Session, options: ScenarioOptions, emit: Callable[[str, object], None]
) -> Iterator[None]:
    """Trace the scenario's constants, and keep its cassette in use during the `with` block.

    A UsageError from here gives the scenario the verdict `error`. A ContextFailure fails it.
    """
    constants, cassette = _constants_of(options), None
    if options.cassette is not None:
        watched = options.watch and session.settings.watches_state and session.boot.kind != "test"
        cassette = features.cassettes().Cassette(session, options.cassette, watched=bool(watched))
        constants[f"cassette {options.cassette}"] = cassette.digest
    if constants:
        emit("constants", dict(sorted(constants.items())))
    with cassette.running() if cassette else nullcontext():
        yield


def _constants_of(options: ScenarioOptions) -> dict[str, object]:
    constants = options.constants() if options.constants else {}
    if not isinstance(constants, Mapping) or not all(type(name) is str for name in constants):
        raise UsageError("`constants` must return a dict that names each value with a string.")
    return dict(constants)


def redacted_trace(options: ScenarioOptions, trace: Trace) -> Trace:
    """Return the trace, wrapped to remove a cassette's secrets if the scenario has one."""
    return trace if options.cassette is None else _RedactedTrace(trace)


def redacted_result(options: ScenarioOptions, result: CallResult) -> CallResult:
    """Return the result without any of a cassette's secrets in its messages."""
    if options.cassette is None:
        return result
    seen = features.cassettes().SEEN
    leak = result["leak"] and seen.scrub_message(result["leak"])
    return {**result, "detail": seen.scrub_message(result["detail"]), "leak": leak}


class _RedactedTrace:
    """A trace that removes secrets from its events before it passes them on.

    It keeps the events until the call ends, since a later request may show that one holds a secret.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._lines: list[bytes] = []

    def add(self, line: bytes) -> None:
        self._lines.append(line)

    def close(self) -> str:
        lines = scrub_events(b"".join(self._lines), features.cassettes().SEEN)
        for line in lines.splitlines(keepends=True):
            self._trace.add(line)
        return self._trace.close()
