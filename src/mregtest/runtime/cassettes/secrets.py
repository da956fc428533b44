"""The values that are known to be secret, and their removal from text that echoes them."""

import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from html import escape
from json import dumps
from urllib.parse import quote, quote_plus

REDACTED = "REDACTED"
JSON_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'

# Stand-ins that people type when no real key is needed. They also occur in ordinary text.
_STAND_INS = frozenset({"password", "redacted", "placeholder", "changeme", "undefined"})
_SHORTEST_WORD, _SHORTEST_OTHER = 8, 6
_FRAGMENT = 8


def _base64_spellings(data: bytes) -> Iterator[str]:
    """Inside a longer text, a value encodes in one of three ways, with uncertain ends."""
    for encode in (b64encode, urlsafe_b64encode):
        yield encode(data).decode().rstrip("=")
        for shift in range(3):
            whole = (shift + len(data)) * 4 // 3
            yield encode(bytes(shift) + data).decode()[(shift * 4 + 2) // 3 : whole]


def _spellings(value: str) -> set[str]:
    data = value.encode(errors="backslashreplace")
    found = {value, escape(value), quote(data), quote(data, safe=""), quote_plus(data)}
    for _ in range(2):  # JSON often holds JSON.
        found |= {dumps(it, ensure_ascii=plain)[1:-1] for it in found for plain in (True, False)}
    found |= {it.replace("/", "\\/") for it in found}
    return found | {it for it in (data.hex(), *_base64_spellings(data)) if len(it) >= _FRAGMENT}


def _stand_in(found: re.Match[str]) -> str:
    """A number stays a number, so that the JSON around it stays valid."""
    return re.sub(r"\d", "1", found[0]) if re.fullmatch(r"[-\d.]+", found[0]) else REDACTED


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: set[str] = set()
        self._compiled: tuple[int, re.Pattern[str]] | None = None
        for value in values:
            self.learn(value)

    def learn(self, value: str) -> None:
        """A short value is not looked for elsewhere: it would be found in innocent text."""
        shortest = _SHORTEST_WORD if value.isalpha() else _SHORTEST_OTHER
        if len(value) >= shortest and value.lower() not in _STAND_INS:
            self.values.add(value)

    @property
    def pattern(self) -> re.Pattern[str]:
        values = tuple(self.values)
        if self._compiled is None or self._compiled[0] != len(values):
            spellings = {spelling for value in values for spelling in _spellings(value)}
            longest_first = sorted(spellings, key=lambda it: (-len(it), it))
            choice = "|".join(map(re.escape, longest_first)) or "(?!)"
            self._compiled = len(values), re.compile(choice)
        return self._compiled[1]

    def scrub(self, text: str) -> str:
        return self.pattern.sub(_stand_in, text)

    def scrub_event(self, line: bytes) -> bytes:
        """Only strings change, so the line stays an event."""
        text = line.decode(errors="surrogatepass")
        if not self.pattern.search(text):
            return line
        scrubbed = re.sub(JSON_STRING, lambda string: self.scrub(string[0]), text)
        return scrubbed.encode(errors="surrogatepass")

    def scrub_message(self, text: str) -> str:
        """Messages get shortened, often in the middle of a value, so its pieces go too."""
        text = self.scrub(text)
        pieces = {
            value[at : at + _FRAGMENT]
            for value in tuple(self.values)
            for at in range(len(value) - _FRAGMENT + 1)
        }
        pieces -= {it for it in pieces if it.isalpha() and it.islower()}  # Likely plain words.
        kept, hidden_until = [], -1
        for at, character in enumerate(text):
            if text[at : at + _FRAGMENT] in pieces:
                kept.append(REDACTED if at > hidden_until else "")
                hidden_until = at + _FRAGMENT
            elif at >= hidden_until:
                kept.append(character)
        return "".join(kept)


# All that this process has seen. A client that logged in during one call may be used in the next.
SEEN = Secrets()
