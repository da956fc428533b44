"""The trace and outcome of one run of one test."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import pytest

from mregtest._errors import UsageError
from mregtest._scenario import Run, ScenarioOptions
from mregtest.interpreter.rewritten_asserts import without_explanation
from mregtest.trace.encoding import Encoder, Unencodable
from mregtest.trace.lines import event_line
from mregtest.trace.recording.fixture_events import FixtureEvents
from mregtest.trace.recording.recorder import Recording
from mregtest.worker import features
from mregtest.worker.drivers.call_context import call_context, redacted_result, redacted_trace
from mregtest.worker.drivers.error_summary import ContextFailure, failure_text
from mregtest.worker.drivers.inputs import input_for
from mregtest.worker.drivers.pytest.trace_factory import TraceFactory
from mregtest.worker.protocol.requests import PlannedCall, TrialRequest
from mregtest.worker.protocol.results import CallResult
from mregtest.worker.session import OutOfSteps, Session

_LINE_NUMBER = re.compile(r'(?<=\.py:)\d+|(?<=\.py", line )\d+')
_RAN_ELSEWHERE = "a plugin runs it in another process, so only its outcome is compared."


class Failure(NamedTuple):
    """Why one phase of a test, or one subtest, failed."""

    outcome: str  # "failed", or "error" for a value that cannot be traced.
    name: str  # The exception's name, as the trace has it.
    detail: str


def failure_of(error: BaseException | None, report: pytest.TestReport) -> Failure:
    """Return the failure of a failed report. `error` is None if no exception caused it."""
    outcome = "error" if isinstance(error, Unencodable) else "failed"
    detail = str(report.longrepr) if error is None else failure_text(without_explanation(error))
    return Failure(outcome, _failure_name(error), detail)


class TracedTest:
    """Records one run of one test, from before its set-up to after its teardown."""

    def __init__(
        self,
        session: Session,
        position: int,
        call: PlannedCall,
        options: ScenarioOptions,
        factory: TraceFactory,
        fixture_events: FixtureEvents,
    ) -> None:
        self._session = session
        self._position = position
        self._call = call
        self._options = options
        self._strict_encoder: Encoder | None = None
        self._outcome, self._detail = "passed", ""
        self._last_event: object = "passed"
        self.has_own_reports = False  # False if a plugin ran the test in another process.
        self._recording = Recording(session.boot.workspace)
        self._lines = redacted_trace(options, self._recording)
        self._fixture_events = fixture_events
        self._new_trace = partial(factory.new_trace, call.name, options)
        self._trace = self._new_trace(self._write)
        self._unseen: set[str] = set()
        self._has_threads = False
        self._tracer = factory.tracer
        self._call_context = ExitStack()
        emit = self._emit if self._tracer else lambda name, payload: None
        self._context_error: Exception | None = None
        try:
            self._call_context.enter_context(call_context(session, options, emit))
        except Exception as error:  # `constants` is the user's code, and may raise anything.
            self._context_error = error
            if options.cassette is not None:
                self._call_context.enter_context(features.cassettes().refusing())
        if self._tracer:
            self._tracer.begin(self._trace)

    def _write(self, line: bytes) -> None:
        if not self._session.stopping and self._session.channel.is_ours:
            for due in self._fixture_events.up_to(line):
                self._lines.add(due)

    @property
    def has_parts(self) -> bool:
        """Whether the trace may be divided into parts. One in format 1 never is."""
        return self._tracer is not None and self._trace.traces_outputs

    def end_part(self) -> None:
        """Stop tracing, and write what this part of the trace has held back."""
        if self._tracer:
            self._tracer.end()
        self._trace.finish()
        self._unseen |= self._trace.encoder.shared.unseen
        self._has_threads |= bool(self._trace.unordered)

    def begin_part(self, write: Callable[[bytes], None] | None = None) -> None:
        """Go on with events that owe nothing to the earlier ones, and give them to `write`."""
        if self._tracer and not self._trace.is_over_limit:
            self._trace = self._new_trace(write or self._write)
            self._tracer.begin(self._trace)

    def _emit(self, name: str, payload: object) -> None:
        with self._session.runtime.events.paused():
            self._trace.add(name, payload)

    def run(self) -> Run:
        """Return the `Run` of the `mregtest_run` fixture. Its events are encoded strictly."""
        ignore = [*self._session.boot.ignore, *self._options.ignore]
        strict = self._strict_encoder = Encoder(hook=self._session.encoding_hook, ignore=ignore)

        def sink(name: str, payload: object) -> None:
            if self._tracer:
                self._trace.add_line(strict.event(name, payload))

        return Run(
            seed=self._session.seed_for(self._options),
            clock=self._session.runtime.installed_world.clock,
            input=input_for(self._session, self._options, self._position),
            sink=sink,
        )

    def trace_output(self, out: str | bytes | None, err: str | bytes | None) -> None:
        """Add what the test printed to its trace."""
        for stream, text in (("stdout", out), ("stderr", err)):
            if text and self._tracer:
                readable = text if isinstance(text, str) else text.decode(errors="backslashreplace")
                # Warnings and tracebacks name lines, which move when a mutant adds an import.
                self._emit(stream, _LINE_NUMBER.sub("N", readable))

    @property
    def has_failed(self) -> bool:
        return self._outcome not in ("passed", "skipped")

    def add_report(self, report: pytest.TestReport, failed: Failure | None) -> None:
        """Take in one report. The first failure decides the outcome, even after a skip."""
        if self.has_failed:
            return
        if failed is not None:
            self._outcome, self._last_event = failed.outcome, {"failed": failed.name}
            self._detail = failed.detail
            if failed.name == "MemoryError" and isinstance(self._session.request, TrialRequest):
                self._session.stop_at_limit("memory")
        elif report.skipped or hasattr(report, "wasxfail"):
            self._outcome = self._last_event = "skipped"

    def resume_after_subtest(self) -> None:
        """A subtest that is skipped does not skip its test."""
        if self._outcome == "skipped":
            self._outcome = self._last_event = "passed"

    def _leave_call_context(self) -> None:
        """End the test's call context. An error from that context overrides the test's outcome."""
        error = self._context_error
        try:
            self._call_context.close()
        except ContextFailure as failure:
            error = failure
        if error is None:
            return
        refused = isinstance(error, UsageError)
        self._outcome = "error" if refused else "failed"
        self._detail = str(error) if refused else failure_text(error)
        self._last_event = {"failed": _failure_name(error)}

    def close(self, out: str, err: str) -> CallResult:
        """Finish the trace with what the test printed, and with its outcome."""
        session = self._session
        self.end_part()
        self._leave_call_context()
        self.trace_output(out, err)
        if session.meter.is_out_of_steps:  # It may have passed, if only a thread was stopped.
            self._outcome, self._last_event = "failed", {"failed": OutOfSteps.__name__}
        if self._trace.is_over_limit:
            self._recording.discard()
            self._lines = self._recording
            self._recording.add(event_line("outcome", self._last_event))
        else:
            self._emit("outcome", self._last_event)
        digest = self._lines.close()
        if self._outcome == "passed" and not self.has_own_reports:
            self._detail = _RAN_ELSEWHERE
        seed = session.seed_for(self._options)
        result = session.meter.result(self._call, digest, self._outcome, self._detail, seed)
        unmatched = set(self._trace.encoder.unmatched())
        if self._strict_encoder is not None:
            unmatched.intersection_update(self._strict_encoder.unmatched())
        result["unmatched"] = sorted(unmatched)
        result["unseen"] = sorted(self._unseen)
        result["over_limit"] = self._trace.is_over_limit
        result["threads"] = self._has_threads
        return redacted_result(self._options, result)


def _failure_name(error: BaseException | None) -> str:
    """Return the exception's name for the trace. Every failed check is an AssertionError there."""
    if cause := getattr(error, "exc_info", None):  # A doctest's unexpected exception.
        error = cause[1]
    name = type(error).__name__
    checked = error is None or isinstance(error, AssertionError | pytest.fail.Exception)
    return "AssertionError" if checked or "DoctestFail" in name or "DocTestFail" in name else name
