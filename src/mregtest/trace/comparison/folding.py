"""Reads what the digests in a trace stand for, so that a difference can be followed into them."""

import json
import re
import struct
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

from mregtest.trace.comparison.contents import first_difference
from mregtest.trace.private_names import readable, without_private_names
from mregtest.trace.tree import PACKED_TYPES, Tree, tag_of

# Returns the content that a digest stands for, or None if it was not kept.
Contents = Callable[[str], bytes | None]

_FOLDED_EVENTS = re.compile(rb'[,:]\{"\$events":(\d+),"\$digest":"(\w+)"\}\}?\]\s*$')


class FoldedEvents(NamedTuple):
    """A line that stands for many events."""

    events: int
    digest: str


def nothing_kept(digest: str) -> None:
    return None


def folded_events(line: bytes | None) -> FoldedEvents | None:
    found = _FOLDED_EVENTS.search(line[-200:]) if line and b'{"$events":' in line[-200:] else None
    return FoldedEvents(int(found[1]), found[2].decode()) if found else None


def digest_in(tree: Tree) -> str | None:
    """Return the digest that stands for this value, or for the rest of a container."""
    digest: str | None = tree.get("$digest") if tag_of(tree) in ("$digest", "$cut") else None
    return digest


def unfolded_items(
    old: list[Tree], new: list[Tree], contents: Contents
) -> tuple[list[Tree], list[Tree]]:
    """Return two lists, or the entries of two dicts, with their folded rests filled in.

    Only the first batch that differs is read whole. None stands for each equal item before it.
    """
    rests = [_rest(side, contents) for side in (old, new)]
    if rests == [None, None]:
        return old, new
    sides = [
        side if rest is None else side[:-1] for side, rest in zip((old, new), rests, strict=True)
    ]
    if len(sides[0]) != len(sides[1]) and None not in rests:
        return old, new  # They differ before either is folded.
    for batches in zip_longest(*((rest or b"").splitlines() for rest in rests), fillvalue=b"[]"):
        if without_private_names(batches[0]) != without_private_names(batches[1]):
            more = [json.loads(readable(batch, like=batches[1])) for batch in batches]
            return [*sides[0], *more[0]], [*sides[1], *more[1]]
        for side in sides:
            side += [None] * len(json.loads(batches[0]))
    return old, new


def _rest(items: list[Tree], contents: Contents) -> bytes | None:
    last = items[-1] if items else None
    if type(last) is list and len(last) == 2 and last[1] is None:
        last = last[0]  # The last entry of a dict.
    digest = digest_in(last) if tag_of(last) == "$cut" else None
    return contents(digest) if digest else None


def packed_difference(
    dtype: str, shape: list[int], old: bytes, new: bytes
) -> tuple[list[int], str, str]:
    """Return the indexes at which two packed arrays first differ, and the number of each."""
    code = PACKED_TYPES.get(dtype) or {"complex64": "2f", "complex128": "2d"}.get(dtype, "q")
    size = struct.calcsize(code)
    position = first_difference(old, new) // size

    def number(data: bytes) -> str:
        if len(data) <= position * size:
            return "<missing>"
        parts = struct.unpack_from("<" + code, data, position * size)
        return repr(complex(*parts) if len(parts) == 2 else parts[0])

    indexes, rest = [], position
    for length in reversed(shape[1:]):
        rest, index = divmod(rest, length)
        indexes.append(index)
    return [rest, *reversed(indexes)], number(old), number(new)
