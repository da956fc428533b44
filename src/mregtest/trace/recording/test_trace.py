"""The trace of one test while it runs: its events are encoded, masked and counted here."""

from collections.abc import Callable, Container, Sequence
from typing import Any, TypeVar

from mregtest.trace.encoding.encoder import LenientEncoder, written
from mregtest.trace.encoding.lenient import OverLimit
from mregtest.trace.encoding.plain_classes import is_filled_by_init
from mregtest.trace.lines import THREAD_PREFIX, event_line
from mregtest.trace.recording.sampling import Sampler
from mregtest.trace.recording.unordered_events import UnorderedEvents
from mregtest.trace.tree import Tree

_T = TypeVar("_T")

# Past either of these, events are folded: a digest stands for each block of them.
WHOLE_EVENTS = 5_000
WHOLE_BYTES = 2 << 20
# Each event counts as at least this much, so that one limit serves for both.
_LEAST_BYTES = WHOLE_BYTES // WHOLE_EVENTS
_EVENTS_IN_A_BLOCK = 1_000
_BYTES_IN_A_BLOCK = 1 << 20
_CHARACTERS_JOINED = 1 << 16
_LEAST_MASKED = 1024  # A larger number may be a port or the id of a thread.
_TEXTS = id(str), id(bytes)  # These are ids, since comparing classes could run a metaclass's code.
# It is not traced, since it is called only until a name is loaded, and pytest probes it.
_MODULE_GETATTR = "__getattr__"

MOST_EVENTS = 1_000_000


class TestTrace:
    """Takes the events of one test, and gives the lines of its trace to `write`.

    Events in no fixed order are held back, and written sorted by `finish`. Those of the groups in
    `open_orders` are dropped.
    """

    __test__ = False  # pytest would take this class for a group of tests.
    traces_outputs = True

    def __init__(
        self,
        write: Callable[[bytes], None],
        encoder: LenientEncoder,
        mask: Callable[[bytes], bytes],
        open_orders: Container[bytes] = (),
        sampler: Sampler | None = None,
    ) -> None:
        self.sampler = sampler
        self.is_open = True  # False once the test is over a limit.
        self.has_threads = False  # The test has started one, so what they share is in no order.
        self.mask = mask
        self.digests = encoder.shared.digests
        self.unordered = UnorderedEvents(self.digests, open_orders)
        self._write = write
        self.encoder = encoder
        self._events = self._bytes = 0
        self._block: list[bytes] = []
        self._block_bytes = 0
        # What was last written to a stream. It is one event, however many writes it took.
        self._stream = ""
        self._stream_parts: list[Any] = []
        self._stream_size = 0

    @property
    def is_over_limit(self) -> bool:
        return not self.is_open

    def add(self, name: str, payload: object) -> None:
        """Add an event that is never folded, such as the outcome."""
        self._end_block()
        if line := self._within_limit(self.encoder.event, name, payload):
            self._write(self.mask(line))

    def add_call(self, name: str, key: str, value: object, *, ordered: bool = True) -> None:
        """Add the event `{key: value}`."""
        if key == _MODULE_GETATTR:
            return
        if key.endswith(".__new__") and name == "return" and is_filled_by_init(type(value)):
            value = type(value)  # An interned instance is empty only the first time.
        # Text is cheap to encode, so all of it is kept.
        sampler = self.sampler if ordered and id(type(value)) not in _TEXTS else None
        if sampler and sampler.skips(key):
            return
        values = self.encoder.shared.values_left
        if line := self.encoded(name, key, value, ordered=ordered):
            self.add_line(line, ordered=ordered)
        if sampler:
            sampler.note(key, values - self.encoder.shared.values_left)

    def add_if_short(self, name: str, key: str, value: object) -> bool:
        """Add an ordered event in few steps, or return False and do nothing.

        Most events of a long trace hold a number or None, and so nothing to mask.
        """
        block = self._block
        is_whole = self._bytes < WHOLE_BYTES and self.traces_outputs
        has_room = is_whole or 0 < len(block) < _EVENTS_IN_A_BLOCK - 1
        if not has_room or self._events >= MOST_EVENTS or self._stream_parts:
            return False
        line = None if key == _MODULE_GETATTR else self.encoder.short_event(name, key, value)
        if line is None or (is_whole and type(value) is int and value >= _LEAST_MASKED):
            return False
        self._events += 1
        if is_whole:
            self._bytes += max(len(line), _LEAST_BYTES)
            self._write(line)
        else:
            block.append(line)
        return True

    def add_tree(self, name: str, tree: Tree, *, ordered: bool = True) -> None:
        """Add an event whose payload is already encoded."""
        self.add_line(written(_event_name(name, ordered), tree), ordered=ordered)

    def add_written(self, stream: str, data: str | bytes, *, ordered: bool = True) -> None:
        """Add what was written to a stream."""
        if not ordered:
            self.add_call("stream", stream, data, ordered=False)
            return
        parts = self._stream_parts
        if parts and (stream != self._stream or type(data) is not type(parts[0])):
            self._end_stream()
        self._stream = stream
        parts.append(data)
        self._stream_size += len(data)
        if self._stream_size > _CHARACTERS_JOINED:
            self._end_stream()

    def add_line(self, line: bytes, *, ordered: bool = True) -> None:
        """Add an encoded event."""
        if ordered and self._stream_parts:
            self._end_stream()
        line = self.mask(line)
        self._events += 1
        if self._events > MOST_EVENTS:
            self.is_open = False
        elif not ordered:
            self.unordered.add(line)
        elif self._bytes < WHOLE_BYTES:
            self._bytes += max(len(line), _LEAST_BYTES)
            self._write(line)
        else:
            self._block.append(line)
            self._block_bytes += len(line)
            if len(self._block) >= _EVENTS_IN_A_BLOCK or self._block_bytes >= _BYTES_IN_A_BLOCK:
                self._end_block()

    def encoded(self, name: str, key: str, value: object, *, ordered: bool = True) -> bytes | None:
        """Return the line of the event `{key: value}`, or None if the test is over a limit."""
        try:
            return self.encoder.call_event(_event_name(name, ordered), key, value, ordered=ordered)
        except OverLimit:
            self.is_open = False
            return None

    def public_view(self, name: str, path: Sequence[str], value: object) -> Tree:
        return self._within_limit(self.encoder.public_view, name, path, value)

    def finish(self) -> None:
        """Write all that was held back."""
        self._end_block()
        for line in self.unordered.lines():
            self._write(line)

    def _within_limit(self, encode: Callable[..., _T], *arguments: object) -> _T | None:
        try:
            return encode(*arguments)
        except OverLimit:
            self.is_open = False
            return None

    def _end_stream(self) -> None:
        parts = self._stream_parts[:]
        self._stream_parts.clear()
        self._stream_size = 0
        self.add_call("stream", self._stream, parts[0][:0].join(parts))

    def _end_block(self) -> None:
        if self._stream_parts:
            self._end_stream()
        if self._block:
            block, self._block, self._block_bytes = self._block, [], 0
            digest = self.digests.of_json([b"".join(block)])
            self._write(event_line("events", {"$events": len(block), "$digest": digest}))


class FormatOneTrace(TestTrace):
    """A trace in format 1. It holds the results of one thread, and stops at a limit."""

    traces_outputs = False

    @property
    def is_over_limit(self) -> bool:
        return False

    def add(self, name: str, payload: object) -> None:
        self.add_line(self.encoder.event(name, payload))

    def add_call(self, name: str, key: str, value: object, *, ordered: bool = True) -> None:
        if ordered:
            self.add(name, {key: value})

    def add_line(self, line: bytes, *, ordered: bool = True) -> None:
        line = self.mask(line)
        self._events += 1
        self._bytes += len(line)
        self.is_open = self._events < WHOLE_EVENTS and self._bytes < WHOLE_BYTES
        self._write(line)


def _event_name(name: str, ordered: bool) -> str:
    return name if ordered else THREAD_PREFIX + name
