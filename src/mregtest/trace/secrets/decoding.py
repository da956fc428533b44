"""Undoes the escapes and encodings in which a secret may be echoed."""

import re
from binascii import a2b_base64, a2b_hex, b2a_base64, b2a_hex
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from html import unescape
from typing import NamedTuple

# Each pass undoes one level. A URL in HTML in JSON in a trace has four.
_MOST_LEVELS = 6
_ESCAPE = re.compile(
    rb"%[0-9a-fA-F]{2}"
    rb"|\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}"
    rb"|x[0-9a-fA-F]{2}|[nrt]|[ -/:-@\[-`{-~])"
    rb"|&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,16});"
)
_CONTROL_CHARACTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


@lru_cache(maxsize=4096)
def _unescaped(escape: bytes) -> bytes:
    if escape.startswith((b"%", b"\\x")):
        return a2b_hex(escape[-2:])
    if escape.startswith(b"&"):
        return unescape(escape.decode()).encode()
    if escape.startswith(b"\\u"):
        units = a2b_hex(escape.replace(b"\\u", b""))
        return units.decode("utf-16-be", "replace").encode()
    return _CONTROL_CHARACTERS.get(escape[1:], escape[1:])


class Layer:
    """Data with some levels of URL, backslash and HTML escapes undone."""

    def __init__(self, data: bytes, source: "Layer | None" = None) -> None:
        self.data = data
        self._source = source

    def original_offset(self, offset: int) -> int:
        """Return the place in the undecoded data that `offset` in this layer comes from."""
        if self._source is None:
            return offset
        here, there = self._escape_ends
        last = bisect_right(here, offset) - 1
        return self._source.original_offset(there[last] + offset - here[last])

    @cached_property
    def _escape_ends(self) -> tuple[list[int], list[int]]:
        """The offsets at which the escapes end, in this layer and in its source."""
        assert self._source is not None
        here, there = [0], [0]
        for escape in _ESCAPE.finditer(self._source.data):
            here.append(here[-1] + escape.start() - there[-1] + len(_unescaped(escape[0])))
            there.append(escape.end())
        return here, there


def layers_of(data: bytes) -> Iterator[Layer]:
    """Yield the data as it is, and then with one more level of escapes undone each time."""
    layer = Layer(data)
    yield layer
    for _ in range(_MOST_LEVELS):
        decoded = _ESCAPE.sub(lambda escape: _unescaped(escape[0]), layer.data)
        if decoded == layer.data:
            return
        layer = Layer(decoded, layer)
        yield layer


class Encoding(NamedTuple):
    """A way to write bytes as text, in groups of `group` characters."""

    run: re.Pattern[bytes]  # Matches a stretch of text that may be in this encoding.
    group: int
    decode: Callable[[bytes], bytes]
    encode: Callable[[bytes], bytes]

    def readings(self, run: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield the skipped characters and the decoded rest, for each alignment of the groups.

        The letters in front of an encoded value cannot be told from the value itself.
        """
        for skipped in range(self.group):
            yield run[:skipped], self.decode(run[skipped:])


def _from_base64(run: bytes) -> bytes:
    """Decode base64 of either alphabet, which may lack its padding or be cut short."""
    digits = run.translate(_STANDARD_ALPHABET, b"=\r\n")
    if len(digits) % 4 == 1:
        digits = digits[:-1]  # One digit alone holds no whole byte.
    return a2b_base64(digits + b"==")


def _to_base64(data: bytes) -> bytes:
    return b2a_base64(data, newline=False)


def _from_hex(run: bytes) -> bytes:
    return a2b_hex(run[: len(run) // 2 * 2])


# The shortest runs are those of a secret of six bytes. MIME and PEM break base64 into lines.
BASE64 = Encoding(
    re.compile(rb"[A-Za-z0-9+/_-]{8,}+(?:(?<=[\w+/-]{60})\r?\n[\w+/-]+)*={0,2}"),
    4,
    _from_base64,
    _to_base64,
)
HEX = Encoding(re.compile(rb"[0-9a-fA-F]{12,}"), 2, _from_hex, b2a_hex)
