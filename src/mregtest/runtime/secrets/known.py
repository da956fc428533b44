"""The values that are known to be secret, and their removal from data that echoes them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar, cast

from mregtest.runtime.secrets.decoding import BASE64, HEX, Encoding, layers_of

REDACTED = "REDACTED"
JSON_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'

# Stand-ins that people type when no real key is needed. They also occur in ordinary text.
STAND_INS = frozenset({"password", "redacted", "placeholder", "changeme", "undefined"})
_SHORTEST_WORD, _SHORTEST_OTHER = 8, 6
_FRAGMENT = 8
_NUMBER = re.compile(r"[-\d.]+")
_WIDE_CHARSETS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")

_Document = TypeVar("_Document")


class Edit(NamedTuple):
    start: int
    end: int
    replacement: bytes


def _replacements(value: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield the value and what stands in for it, in each character set."""
    # A number stays a number, so that the JSON around it stays valid.
    stand_in = re.sub(r"\d", "1", value) if _NUMBER.fullmatch(value) else REDACTED
    for text in (value, value.replace(" ", "+")):  # A form writes a space as a plus.
        for charset in ("utf-8", "latin-1"):
            with suppress(UnicodeError):
                yield text.encode(charset, "surrogateescape"), stand_in.encode()
    # A part of the value that looks like an escape is undone along with the real ones.
    for layer in layers_of(value.encode(errors="backslashreplace")):
        yield layer.data, stand_in.encode()
    for charset in _WIDE_CHARSETS:
        # Without the zeros at its ends, ASCII is the same in both byte orders.
        wide = value.encode(charset, "replace").strip(b"\0")
        yield wide, stand_in.encode(charset).strip(b"\0")


def _plain_part(value: str) -> bytes:
    """Return the longest stretch of letters and digits, which escaping leaves as it is."""
    stretches: list[str] = re.findall(r"[A-Za-z0-9]*", value)
    return max(stretches, key=len).encode()


class Secrets:
    """Finds known values by decoding the data around them, and replaces them with REDACTED."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: set[str] = set()
        # These are replaced and never changed, since another thread may be searching.
        self._replacements: dict[bytes, bytes] = {}
        self._labelled: dict[bytes, bytes] = {}
        self._plain_parts: frozenset[bytes] = frozenset()
        for value in values:
            self.learn(value)

    def __bool__(self) -> bool:
        return bool(self._replacements or self._labelled)

    def learn(self, value: str) -> None:
        """Look for `value` everywhere, unless it is so short that innocent text would hold it."""
        shortest = _SHORTEST_WORD if value.isalpha() else _SHORTEST_OTHER
        if len(value) >= shortest and value.lower() not in STAND_INS and value not in self.values:
            self.values.add(value)
            self._plain_parts |= {_plain_part(value)}
            self._replacements = self._replacements | dict(_replacements(value))

    def learn_between(self, before: str, value: str, after: str) -> None:
        """Look for a short value only where it stands between these two texts."""
        found, replacement = (
            f"{before}{middle}{after}".encode(errors="surrogateescape")
            for middle in (value, REDACTED)
        )
        self._labelled = self._labelled | {found: replacement}

    def found_in(self, data: bytes) -> bool:
        """Return False if `data` is sure to hold no secret. This is much faster than removal."""
        if any(labelled in data for labelled in self._labelled):
            return True
        if not self._replacements:
            return False
        runs: set[bytes] = set()
        for layer in layers_of(data):
            if self._is_in(layer.data):
                return True
            runs.update(BASE64.run.findall(layer.data))
        # The runs are decoded as one, since the readings cover every alignment of each.
        joined = b"".join(runs)
        hexadecimal = b"".join(HEX.run.findall(joined))
        return self._is_encoded_in(joined, BASE64) or self._is_encoded_in(hexadecimal, HEX)

    def _is_in(self, data: bytes) -> bool:
        has_zeros = 0 in data
        return any(value in data for value in self._replacements if has_zeros or 0 not in value)

    def _is_encoded_in(self, run: bytes, encoding: Encoding) -> bool:
        # Most readings are noise, and not worth a full search unless they hold part of a secret.
        return any(
            self._is_in(layer.data)
            for _, decoded in encoding.readings(run)
            if any(map(decoded.replace(b"\0", b"").__contains__, self._plain_parts))
            for layer in layers_of(decoded)
        )

    def edits(self, data: bytes, encodings: Iterable[Encoding] = (HEX, BASE64)) -> list[Edit]:
        """Return the changes that take the secrets out of `data`, in order and without overlap."""
        found = [
            Edit(layer.original_offset(start), layer.original_offset(end), replacement)
            for layer in layers_of(data)
            for start, end, replacement in self._edits_in_layer(layer.data, encodings)
        ]
        edits: list[Edit] = []
        for edit in sorted(found, key=lambda edit: (edit.start, -edit.end)):
            if not edits or edit.start >= edits[-1].end:
                edits.append(edit)
            elif edit.end > edits[-1].end:
                edits[-1] = edits[-1]._replace(end=edit.end)
        return edits

    def _edits_in_layer(self, data: bytes, encodings: Iterable[Encoding]) -> Iterator[Edit]:
        for value, stand_in in self._replacements.items():
            start = data.find(value)
            while start >= 0:
                yield Edit(start, start + len(value), stand_in)
                start = data.find(value, start + len(value))
        for encoding in encodings:
            for run in encoding.run.finditer(data):
                if (replacement := self._encoded_again(run[0], encoding)) != run[0]:
                    yield Edit(run.start(), run.end(), replacement)

    def _encoded_again(self, run: bytes, encoding: Encoding) -> bytes:
        """Return the run without its secrets. What is encoded beside them still shows."""
        for skipped, decoded in encoding.readings(run):
            if edits := self.edits(decoded, encodings=()):
                scrubbed = _edited(decoded, edits)
                is_all = scrubbed == REDACTED.encode()
                return skipped + (scrubbed if is_all else encoding.encode(scrubbed))
        return run

    def scrub_labelled(self, data: bytes) -> bytes:
        """Remove only the short values of `learn_between`."""
        for labelled, replacement in self._labelled.items():
            data = data.replace(labelled, replacement)
        return data

    def scrub_bytes(self, data: bytes) -> bytes:
        if not self.found_in(data):
            return data
        return self.scrub_labelled(_edited(data, self.edits(data)))

    def scrub(self, text: str) -> str:
        if not self:
            return text
        return self.scrub_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def scrub_message(self, text: str) -> str:
        """Remove secrets and also pieces of them, since a message is often cut short in one."""
        text = self.scrub(text)
        pieces = {
            value[at : at + _FRAGMENT]
            for value in tuple(self.values)
            if not is_composite(value)
            for at in range(len(value) - _FRAGMENT + 1)
        }
        plain_words = {piece for piece in pieces if piece.isalpha() and piece.islower()}
        pieces = {piece for piece in pieces - plain_words if piece in text}
        if not pieces:
            return text
        kept, hidden_until = [], -1
        for at, character in enumerate(text):
            if text[at : at + _FRAGMENT] in pieces:
                kept.append(REDACTED if at > hidden_until else "")
                hidden_until = at + _FRAGMENT
            elif at >= hidden_until:
                kept.append(character)
        return "".join(kept)

    def scrub_document(self, document: _Document) -> _Document:
        """Return JSON-like data without secrets in its strings. The argument is not changed."""
        if not self or not self.found_in(repr(document).encode(errors="backslashreplace")):
            return document
        if isinstance(document, str):
            return cast(_Document, self.scrub(document))
        if isinstance(document, dict):
            items = ((self.scrub_document(k), self.scrub_document(v)) for k, v in document.items())
            return cast(_Document, dict(items))
        if isinstance(document, list | tuple):
            return cast(_Document, [self.scrub_document(item) for item in document])
        return document


def is_composite(value: str) -> bool:
    """Return True for a URL, JSON or several lines, of which only some parts are secret."""
    return "://" in value or "\n" in value.strip() or value.startswith("{")


def _edited(data: bytes, edits: Iterable[Edit]) -> bytes:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [data[done:start], replacement]
        done = end
    return b"".join([*pieces, data[done:]])
