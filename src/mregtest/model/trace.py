"""A trace is one line of canonical JSON for each event: `["name",payload]` and a line feed."""

import json
from dataclasses import dataclass

from blake3 import blake3

TRACE_FORMAT = 1
_DOMAIN = b"mregtest trace %d\n" % TRACE_FORMAT


@dataclass(frozen=True, slots=True)
class Divergence:
    """The first place where two traces differ, with both values as a person would write them."""

    run: int
    event: int
    field: str
    expected: str
    actual: str


def trace_hasher() -> blake3:
    """Return a hasher that is ready for the lines of a trace."""
    return blake3(_DOMAIN)


def trace_hash(trace: bytes) -> str:
    return trace_hasher().update(trace).hexdigest()


def event_line(name: str, payload: object) -> bytes:
    """Return the line of an event that mregtest itself adds. The payload is plain JSON."""
    return json.dumps([name, payload], separators=(",", ":")).encode() + b"\n"
