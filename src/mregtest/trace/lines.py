"""A trace is one line of canonical JSON for each event: `["name",payload]` and a line feed."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from blake3 import blake3

from mregtest.trace.private_names import without_private_names

# What the trace of a test holds. Format 1 has only results, printed output and the outcome.
# Format 2 has all outputs, with much that no caller can see. docs/traces.md lists the differences.
TEST_TRACE_FORMAT = 3
# The names of events that came in no fixed order start with this.
THREAD_PREFIX = "thread."
# The event that stands for the trace of a call in which a mutant was refused a write.
REFUSED_WRITE = "refused write"

# Returns the lines of the trace that has some hash.
TraceLines = Callable[[str], Iterator[bytes]]

_DOMAIN = b"mregtest trace 1\n"
_GROUP = re.compile(rb'\["thread\.\w+",\{"(?:[^"\\]|\\.)*"')


@dataclass(frozen=True, slots=True)
class Divergence:
    """The first place where two traces differ, with both values as a person would write them."""

    run: int
    event: int
    field: str
    expected: str
    actual: str


@dataclass(frozen=True, slots=True)
class FoldedDivergence(Divergence):
    """A difference between two digests. Where it lies in their contents is not known."""


class TraceHasher:
    """Hashes a trace, which it takes in parts of whole lines."""

    def __init__(self) -> None:
        self._hasher = blake3(_DOMAIN)

    def update(self, lines: bytes) -> None:
        self._hasher.update(without_private_names(lines))

    def hexdigest(self) -> str:
        return self._hasher.hexdigest()


def trace_hash(trace: bytes) -> str:
    hasher = TraceHasher()
    hasher.update(trace)
    return hasher.hexdigest()


def group_of(line: bytes) -> bytes | None:
    """Return the start of an unordered event, up to its function's name. Any other gives None."""
    found = _GROUP.match(line)
    return found[0] if found else None


def event_line(name: str, payload: object) -> bytes:
    """Return the line of an event that mregtest itself adds. The payload is plain JSON."""
    return json.dumps([name, payload], separators=(",", ":")).encode() + b"\n"
