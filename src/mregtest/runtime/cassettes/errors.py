"""What code sees when it asks for more than its cassette holds.

Their text is the same on every run, since it may end up in a trace.
"""

NEEDS_EXTRA = "cassettes need vcrpy. Install it with: pip install vcrpy"
NO_ANSWER = "there is no answer in the cassette"  # How the diagnosis of a miss begins.


class NotRecorded(Exception):
    """Raised into an HTTP client, in place of a response."""


class NetworkClosed(ConnectionRefusedError):
    """Raised in place of a connection."""


class CassetteMiss(Exception):
    """Ends a call that met either, whatever the call made of it. Its cause is the diagnosis."""


class Memoised(Exception):
    """Ends a watched call that did without the requests that an earlier one made."""
