"""The errors of code that asks for more than its cassette holds.

Their text is the same on every run, since it may end up in a trace.
"""

from mregtest.worker.drivers.error_summary import ContextFailure

NEEDS_EXTRA = "cassettes need vcrpy. Install it with: pip install vcrpy"


class NotRecorded(Exception):
    """Raised inside an HTTP client when the cassette has no response to its request."""


class CassetteMiss(ContextFailure):
    """Ends a call that met NotRecorded or a refused connection."""
