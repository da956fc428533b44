"""Everything ambient in one run, derived from a world seed and a run index."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

_T = TypeVar("_T")

BUILT_IN_AXES = (
    "hash-order",
    "dir-order",
    "clock",
    "entropy",
    "timezone",
    "locale",
    "path",
    "address",
    "schedule",
    "host",
    "state",
)


@dataclass(frozen=True, slots=True)
class Draw:
    """The value of one axis in one world. It depends on no other axis."""

    axis: str
    seed: int
    index: int

    @property
    def plain(self) -> bool:
        return self.index == 0

    def bytes(self, *purpose: object, size: int = 8) -> bytes:
        key = repr((self.axis, self.seed, self.index, *purpose))
        return hashlib.shake_128(key.encode(errors="backslashreplace")).digest(size)

    def number(self, *purpose: object) -> int:
        return int.from_bytes(self.bytes(*purpose))

    def pick(self, values: Sequence[_T]) -> _T:
        """The first value in the plain world. Other runs take turns, so that none is missed."""
        turn = self.index % len(values)
        if turn == 0:
            return values[0]
        start = Draw(self.axis, self.seed, 0).number("turn")
        return values[1 + (start + turn) % (len(values) - 1)]


@dataclass(frozen=True, slots=True)
class World:
    seed: int
    index: int
    pinned: tuple[str, ...] = ()
    live: tuple[str, ...] = ()
    # Experiments give single axes the value of another run: (axis, index).
    borrowed: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        return f"{self.seed}:{self.index}"

    def draw(self, axis: str) -> Draw | None:
        """None means that the axis is left to the real machine."""
        if axis in self.live:
            return None
        index = 0 if axis in self.pinned else dict(self.borrowed).get(axis, self.index)
        return Draw(axis, self.seed if index else 0, index)

    def varies(self, axis: str) -> bool:
        return axis not in self.pinned and axis not in self.live

    def borrowing(self, indexes: Mapping[str, int]) -> "World":
        merged = {**dict(self.borrowed), **indexes}
        own = {axis: index for axis, index in merged.items() if index != self.index}
        return replace(self, borrowed=tuple(sorted(own.items())))

    def pinning(self, axes: Iterable[str]) -> "World":
        """A live axis stays live: the command line outranks a scenario's own options."""
        return replace(self, pinned=tuple(sorted({*self.pinned, *axes} - {*self.live})))

    @property
    def calls(self) -> int:
        """How often a scenario is called in its process. The last call is the one that counts."""
        draw = self.draw("state")
        if draw is None or draw.index % 4 != 1:
            return 1
        return 3 if draw.index % 8 == 5 else 2
