"""What must hold still around one call of a scenario or test."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Protocol

from mregtest._scenario import ScenarioOptions
from mregtest.model.errors import UsageError
from mregtest.model.results import StepResult
from mregtest.runtime.cassettes.errors import CassetteMiss
from mregtest.runtime.drivers.error_summary import summary
from mregtest.runtime.secrets.events import scrub_events
from mregtest.runtime.session import Session


class Trace(Protocol):
    def add(self, line: bytes) -> None: ...
    def close(self) -> str: ...


@contextmanager
def call_context(
    session: Session, options: ScenarioOptions, emit: Callable[[str, object], None]
) -> Iterator[None]:
    """A UsageError from here gives the scenario the verdict `error`. A CassetteMiss fails it."""
    constants, cassette = _constants_of(options), None
    if options.cassette is not None:
        from mregtest.runtime.cassettes.cassette import Cassette

        watched = options.watch and session.settings.watches_state and session.boot.kind != "test"
        cassette = Cassette(session, options.cassette, watched=bool(watched))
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


def failure_text(error: BaseException) -> str:
    """What a report says about the exception that ended a call."""
    return str(error.__cause__) if isinstance(error, CassetteMiss) else summary(error)


def redacted_trace(options: ScenarioOptions, trace: Trace) -> Trace:
    return trace if options.cassette is None else _HeldBack(trace)


def redacted_result(options: ScenarioOptions, result: StepResult) -> StepResult:
    if options.cassette is None:
        return result
    from mregtest.runtime.cassettes.redaction import SEEN

    leak = result["leak"] and SEEN.scrub_message(result["leak"])
    return {**result, "detail": SEEN.scrub_message(result["detail"]), "leak": leak}


class _HeldBack:
    """Keeps events until the call ends, since a later request may show that one holds a secret."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._lines: list[bytes] = []

    def add(self, line: bytes) -> None:
        self._lines.append(line)

    def close(self) -> str:
        from mregtest.runtime.cassettes.redaction import SEEN

        for line in scrub_events(b"".join(self._lines), SEEN).splitlines(keepends=True):
            self._trace.add(line)
        return self._trace.close()
