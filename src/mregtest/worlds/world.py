"""Worlds: the value of every axis in one run, derived from a world seed and a run index."""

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
    "row-order",
    "gc",
)
# An experiment can give one of these its plain value, by borrowing "host.umask" from run 0.
HOST_PARTS = (
    *("umask", "terminal size", "colour variables", "CPU count", "thread counts"),
    *("process id", "user name", "host name", "hardware address", "vector instructions"),
)
# What a program may use, and the world cannot vary if it does not load the preloaded library.
AXES_OF_OTHER_PROGRAMS = ("clock", "dir-order", "entropy", "host")
# From this index on, a world is the plain one but for a further schedule, which preempts threads.
FIRST_FURTHER_SCHEDULE = 1_000_001


@dataclass(frozen=True, slots=True)
class Draw:
    """The value of one axis in one world. It depends on no other axis."""

    axis: str
    seed: int
    index: int
    plain_parts: tuple[str, ...] = ()  # These parts of the axis have their plain value.

    def part(self, name: str) -> "Draw":
        """Return the draw of one part of the axis."""
        return Draw(self.axis, 0, 0) if name in self.plain_parts else self

    @property
    def plain(self) -> bool:
        return self.index == 0

    @property
    def preempts(self) -> bool:
        """Whether this draw of `schedule` is one of the further schedules."""
        return self.index >= FIRST_FURTHER_SCHEDULE

    def bytes(self, *purpose: object, size: int = 8) -> bytes:
        """Return random bytes that depend only on this draw and on `purpose`."""
        key = repr((self.axis, self.seed, self.index, *purpose))
        return hashlib.shake_128(key.encode(errors="backslashreplace")).digest(size)

    def number(self, *purpose: object) -> int:
        """Return a random 64-bit number that depends only on this draw and on `purpose`."""
        return int.from_bytes(self.bytes(*purpose))

    def pick(self, values: Sequence[_T]) -> _T:
        """Return one of the values: the first in the plain world, and each in turn in others."""
        position = self.index % len(values)
        if position == 0:
            return values[0]
        start = Draw(self.axis, self.seed, 0).number("turn")
        return values[1 + (start + position) % (len(values) - 1)]


@dataclass(frozen=True, slots=True)
class World:
    """The conditions of one run. The world with index 0 is the plain world.

    A pinned axis keeps its plain value. A live axis is left to the real machine.
    """

    seed: int
    index: int
    pinned: tuple[str, ...] = ()
    live: tuple[str, ...] = ()
    # Experiments give single axes the value of another run: (axis, index).
    borrowed: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        return f"{self.seed}:{self.index}"

    def draw(self, axis: str) -> Draw | None:
        """Return the value of an axis, or None if it is left to the real machine."""
        if axis in self.live:
            return None
        index = 0 if axis in self.pinned else dict(self.borrowed).get(axis, self.index)
        if index >= FIRST_FURTHER_SCHEDULE and axis != "schedule":
            index = 0
        parts = (name.partition(".") for name, _ in self.borrowed)
        plain_parts = tuple(part for whole, _, part in parts if part and whole == axis)
        return Draw(axis, self.seed if index else 0, index, plain_parts)

    def varies(self, axis: str) -> bool:
        return axis not in self.pinned and axis not in self.live

    def with_schedule(self, number: int) -> "World":
        """Return the plain world with one of the further schedules, counted from 0."""
        return replace(self, index=FIRST_FURTHER_SCHEDULE + number)

    def borrowing(self, indexes: Mapping[str, int]) -> "World":
        """Return this world, but with each given axis as it is in the run of the given index."""
        merged = {**dict(self.borrowed), **indexes}
        own = {axis: index for axis, index in merged.items() if index != self.index}
        return replace(self, borrowed=tuple(sorted(own.items())))

    def pinning(self, axes: Iterable[str]) -> "World":
        """Return this world with these axes pinned as well.

        A live axis stays live, since the command line outranks a scenario's own options.
        """
        return replace(self, pinned=tuple(sorted({*self.pinned, *axes} - {*self.live})))

    def leaving_live(self, axes: Iterable[str]) -> "World":
        """Return this world with these axes left to the real machine as well."""
        return replace(self, live=tuple(sorted({*self.live, *axes})))

    @property
    def moves_project(self) -> bool:
        """Whether the project lies elsewhere than in the plain world."""
        draw = self.draw("path")
        return draw is not None and not draw.plain

    @property
    def calls(self) -> int:
        """How often a scenario is called in its process. Only the last call is compared."""
        draw = self.draw("state")
        if draw is None or draw.index % 4 != 1:
            return 1
        return 3 if draw.index % 8 == 5 else 2
