"""Finds the recorded response to a request, or else the recorded request that comes nearest."""

import difflib
import re
from collections.abc import Sequence

from mregtest.cassettes.differences import body_lines, difference
from mregtest.cassettes.exchanges import Exchange, HttpRequest, HttpResponse
from mregtest.trace.secrets.secret_names import REDACTED

# Only one word may stand where a secret stood, so that any change around it still counts.
_ANY_SECRET = r'[^\s"&\\]*'
_CONTEXT = 12


def _fits(recorded: str, actual: str) -> bool:
    """Return True if `actual` is `recorded` with a word in the place of each removed secret."""
    parts = recorded.split(REDACTED)
    if len(parts) == 1 or not actual.startswith(parts[0]):
        return False
    return re.fullmatch(_ANY_SECRET.join(map(re.escape, parts)), actual) is not None


class Playback:
    """The exchanges of one scenario, as they are played.

    Each response is given once. Equal requests get theirs in the order of recording.
    """

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self.requests = [exchange.request for exchange in exchanges]
        self._unplayed = dict(enumerate(exchanges))

    @property
    def unplayed_requests(self) -> list[HttpRequest]:
        return [exchange.request for exchange in self._unplayed.values()]

    def _matching(self, request: HttpRequest) -> list[int]:
        """Return the indexes of the recorded requests that match, exact matches first."""
        keys = list(enumerate(recorded.key for recorded in self.requests))
        same = [index for index, key in keys if key == request.key]
        return same + [
            index for index, key in keys if index not in same and _fits(key, request.key)
        ]

    def next_response(self, request: HttpRequest) -> HttpResponse | None:
        """Use up and return the next response to this request, if there is one."""
        for index in self._matching(request):
            # One atomic `pop`, since threads may race for the same response.
            if exchange := self._unplayed.pop(index, None):
                return exchange.response
        return None

    def explain(self, request: HttpRequest) -> list[str]:
        """Return lines that say why a request has no response."""
        if times := len(self._matching(request)):
            count = "once" if times == 1 else f"{times} times"
            return [f"It was recorded {count}, and is now sent more often."]
        if not self.requests:
            return ["No request was recorded."]
        nearest = max(self.requests, key=lambda recorded: _likeness(recorded, request))
        old, new = _lines(nearest), _lines(request)
        return [
            f"The nearest recorded request is {nearest} (- recorded, + sent):",
            *(f"  {line}" for line in difference(old, _masked_like(old, new))),
        ]


def _lines(request: HttpRequest) -> list[str]:
    return [str(request), *body_lines(request.body)]


def _likeness(recorded: HttpRequest, sent: HttpRequest) -> tuple[bool, bool, float, float]:
    """Return a sort key that is greater for requests that are more alike."""

    def without_query(request: HttpRequest) -> str:
        return request.url.partition("?")[0]

    return (
        without_query(recorded) == without_query(sent),
        recorded.method == sent.method,
        difflib.SequenceMatcher(None, recorded.url, sent.url).ratio(),
        difflib.SequenceMatcher(None, recorded.key.split(), sent.key.split()).ratio(),
    )


def _masked_like(recorded: list[str], sent: list[str]) -> list[str]:
    """Return the sent lines with REDACTED wherever the recorded ones have it.

    This run may not know that the value in such a place is a secret.
    """
    leads = {part[-_CONTEXT:] for line in recorded for part in line.split(REDACTED)[:-1] if part}
    if not leads:
        return sent
    after_lead = re.compile(f"({'|'.join(map(re.escape, sorted(leads)))})[\\w.~+=:%-]+")
    return [after_lead.sub(rf"\1{REDACTED}", line) for line in sent]
