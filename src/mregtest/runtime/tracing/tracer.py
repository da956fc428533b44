"""All that traces a test: the results of the code under audit, and its other outputs."""

from mregtest.runtime.tracing.builtin_namespace import set_helpers
from mregtest.runtime.tracing.calls import CallTracer
from mregtest.runtime.tracing.events import Events
from mregtest.runtime.tracing.outputs.arguments import ArgumentWatcher
from mregtest.runtime.tracing.outputs.calls_out import CallOutTracer
from mregtest.runtime.tracing.outputs.files import FileWatcher
from mregtest.runtime.tracing.outputs.streams import StreamWatcher
from mregtest.runtime.tracing.outputs.threads import follow_threads
from mregtest.runtime.tracing.test_trace import TestTrace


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
