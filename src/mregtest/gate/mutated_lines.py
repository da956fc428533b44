"""Knows the lines of a mutant again once they have landed in the source."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import takewhile


def _bare(lines: Iterable[str]) -> list[str]:
    """Return the lines without what a formatter or a comment may change."""
    found = ("".join(line.partition("#")[0].replace("'", '"').split()) for line in lines)
    return [line for line in found if line]


def _digest(lines: Sequence[str]) -> str:
    return f"{len(lines)}:{sha256(ascii(lines).encode()).hexdigest()[:10]}"


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def mutated_lines(before: Sequence[str], after: Sequence[str]) -> str:
    """Return the number and digest of the fewest lines that are in `after` and not in `before`.

    A change that only removes lines shows in those that it brings together.
    """
    old, new = _bare(before), _bare(after)
    start = _shared(old, new)
    end = len(new) - _shared(old[start:][::-1], new[start:][::-1])
    while start == end or has_lines(before, _digest(new[start:end])):
        if (start, end) == (0, len(new)):
            return ""
        start, end = max(start - 1, 0), min(end + 1, len(new))
    return _digest(new[start:end])


def has_lines(source: Sequence[str], wanted: str) -> bool:
    lines, count = _bare(source), int(wanted.partition(":")[0] or 0)
    return any(_digest(lines[at : at + count]) == wanted for at in range(len(lines)))
