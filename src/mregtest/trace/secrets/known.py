"""Holds the values that are known to be secret, and removes them from data that echoes them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar, cast

from mregtest.trace.secrets.decoding import BASE64, HEX, Encoding, layers_of
from mregtest.trace.secrets.redaction import redacted_text
from mregtest.trace.secrets.secret_names import KEY_SHAPES, REDACTED, without_tokens
from mregtest.trace.tree import quote

JSON_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'

# People type these words when no real key is needed. They also occur in ordinary text.
PLACEHOLDERS = frozenset({"password", "redacted", "placeholder", "changeme", "undefined"})
_SHORTEST_WORD, _SHORTEST_OTHER = 8, 6
_FRAGMENT = 8
_NUMBER = re.compile(r"[-\d.]+")
_WIDE_CHARSETS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")

_Document = TypeVar("_Document")


class Replacement(NamedTuple):
    """The replacement of the bytes from `start` up to `end`."""

    start: int
    end: int
    replacement: bytes


def _replacements(value: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield each spelling of the value as bytes, with the bytes that replace it."""
    # A number stays a number, so that the JSON around it stays valid.
    replacement = re.sub(r"\d", "1", value) if _NUMBER.fullmatch(value) else REDACTED
    for text in (value, value.replace(" ", "+")):  # A form writes a space as a plus.
        for charset in ("utf-8", "latin-1"):
            with suppress(UnicodeError):
                yield text.encode(charset, "surrogateescape"), replacement.encode()
    # A part of the value that looks like an escape is undone along with the real ones.
    for layer in layers_of(value.encode(errors="backslashreplace")):
        yield layer.data, replacement.encode()
    for charset in _WIDE_CHARSETS:
        # Without the zeros at its ends, ASCII is the same in both byte orders.
        wide = value.encode(charset, "replace").strip(b"\0")
        yield wide, replacement.encode(charset).strip(b"\0")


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
        if (
            len(value) >= shortest
            and value.lower() not in PLACEHOLDERS
            and value not in self.values
        ):
            self.values.add(value)
            self._plain_parts |= {_plain_part(value)}
            self._replacements = self._replacements | dict(_replacements(value))

    def learn_between(self, before: str, value: str, after: str) -> None:
        """Look for a short value only where it stands between these two texts.

        The value is spelled as in JSON, so that a quote in it cannot match the end of a string.
        """
        found, replacement = (
            f"{before}{middle}{after}".encode(errors="surrogateescape")
            for middle in (quote(value)[1:-1], REDACTED)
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
        """Return True if decoding `run`, at any alignment, shows a secret."""
        # Most readings are noise, and are not worth a search unless they hold part of a secret.
        for _, decoded in encoding.readings(run):
            narrow = decoded.replace(b"\0", b"")
            has_part = any(part in narrow for part in self._plain_parts)
            if has_part and any(self._is_in(layer.data) for layer in layers_of(decoded)):
                return True
        return False

    def edits(
        self, data: bytes, encodings: Iterable[Encoding] = (HEX, BASE64)
    ) -> list[Replacement]:
        """Return the changes that take the secrets out of `data`, in order and without overlap."""
        found = [
            Replacement(layer.original_offset(start), layer.original_offset(end), replacement)
            for layer in layers_of(data)
            for start, end, replacement in self._edits_in_layer(layer.data, encodings)
        ]
        edits: list[Replacement] = []
        for edit in sorted(found, key=lambda edit: (edit.start, -edit.end)):
            if not edits or edit.start >= edits[-1].end:
                edits.append(edit)
            elif edit.end > edits[-1].end:
                edits[-1] = edits[-1]._replace(end=edit.end)
        return edits

    def _edits_in_layer(self, data: bytes, encodings: Iterable[Encoding]) -> Iterator[Replacement]:
        for value, replacement in self._replacements.items():
            start = data.find(value)
            while start >= 0:
                yield Replacement(start, start + len(value), replacement)
                start = data.find(value, start + len(value))
        for encoding in encodings:
            for run in encoding.run.finditer(data):
                replacement = self._encoded_again(run[0], encoding)
                if replacement != run[0]:
                    yield Replacement(run.start(), run.end(), replacement)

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
        """Return `data` with every known secret replaced, in any spelling."""
        if not self.found_in(data):
            return data
        return self.scrub_labelled(_edited(data, self.edits(data)))

    def scrub(self, text: str) -> str:
        """Return text for people, without known secrets and tokens of a well-known form."""
        return without_tokens(self.scrub_known(text))

    def scrub_known(self, text: str) -> str:
        if not self:
            return text
        return self.scrub_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def scrub_message(self, text: str) -> str:
        """Remove secrets and also pieces of them, since a message is often cut short in one."""
        text = redacted_text(self.scrub_known(text))
        pieces = {
            value[offset : offset + _FRAGMENT]
            for value in tuple(self.values)
            if not is_composite(value)
            for offset in range(len(value) - _FRAGMENT + 1)
        }
        plain_words = {piece for piece in pieces if piece.isalpha() and piece.islower()}
        pieces = {piece for piece in pieces - plain_words if piece in text}
        if not pieces:
            return text
        kept, hidden_until = [], -1
        for offset, character in enumerate(text):
            if text[offset : offset + _FRAGMENT] in pieces:
                kept.append(REDACTED if offset > hidden_until else "")
                hidden_until = offset + _FRAGMENT
            elif offset >= hidden_until:
                kept.append(character)
        return "".join(kept)

    def scrub_document(self, document: _Document) -> _Document:
        """Return JSON-like data without secrets in its strings. The argument is not changed."""
        text = repr(document)
        if not (KEY_SHAPES.search(text) or self.found_in(text.encode(errors="backslashreplace"))):
            return document
        if isinstance(document, str):
            return cast(_Document, self.scrub(document))
        if isinstance(document, dict):
            items = (
                (self.scrub_document(key), self.scrub_document(value))
                for key, value in document.items()
            )
            return cast(_Document, dict(items))
        if isinstance(document, list | tuple):
            return cast(_Document, [self.scrub_document(item) for item in document])
        return document


def is_composite(value: str) -> bool:
    """Return True for a URL, JSON or several lines, of which only some parts are secret."""
    return "://" in value or "\n" in value.strip() or value.startswith("{")


def _edited(data: bytes, edits: Iterable[Replacement]) -> bytes:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [data[done:start], replacement]
        done = end
    return b"".join([*pieces, data[done:]])
