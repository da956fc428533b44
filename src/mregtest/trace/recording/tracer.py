"""All that traces a test: the results of the code under audit, and its other outputs."""

from mregtest.interpreter.builtin_namespace import set_helpers
from mregtest.trace.recording.calls import CallTracer
from mregtest.trace.recording.events import Events
from mregtest.trace.recording.outputs.arguments import ArgumentWatcher
from mregtest.trace.recording.outputs.calls_out import CallOutTracer
from mregtest.trace.recording.outputs.streams import StreamWatcher
from mregtest.trace.recording.outputs.thread_starts import follow_threads
from mregtest.trace.recording.outputs.written_files import FileWatcher
from mregtest.trace.recording.test_trace import TestTrace


class Tracer:
    """Installs the helpers that traced code calls. Between `begin` and `end` they add events."""

    def __init__(self, events: Events, calls: CallTracer, scratch: str) -> None:
        self.events = events
        self._calls = calls
        self.files = FileWatcher(events, scratch)
        self._streams = StreamWatcher(events, self.files)
        self._arguments = ArgumentWatcher(events, calls, self.files, self._streams)
        self._calls_out = CallOutTracer(events, self._arguments.watch_supplied)
        follow_threads(events)
        set_helpers({"handed": self._arguments.on_call, **self._calls_out.helpers})

    def begin(self, trace: TestTrace) -> None:
        self.events.trace = trace

    def end(self) -> None:
        """Add what can be known only when the test is over, and stop tracing."""
        trace, self.events.trace = self.events.trace, None
        self._calls.at_end.clear()
        self._calls_out.end()
        self._streams.end()
        with self.events.paused():
            self._arguments.end(trace)
            self.files.end(trace)
