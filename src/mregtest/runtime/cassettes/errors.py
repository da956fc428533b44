"""The errors of code that asks for more than its cassette holds.

Their text is the same on every run, since it may end up in a trace.
"""

NEEDS_EXTRA = "cassettes need vcrpy. Install it with: pip install vcrpy"
NO_ANSWER = "there is no answer in the cassette"  # How the diagnosis of a miss begins.


class NotRecorded(Exception):
    """Raised inside an HTTP client when the cassette has no response to its request."""


class CassetteMiss(Exception):
    """Ends a call that met NotRecorded or a refused connection, even if it caught the error.

    Its `__cause__` holds the diagnosis.
    """


class Memoised(Exception):
    """Ends a watched call that made no request, although an earlier call made some."""
