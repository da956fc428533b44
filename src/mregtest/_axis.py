"""The public class with which a plugin adds an axis to every world."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Axis:
    """A part of the program's surroundings that differs between worlds.

    Run 0 and a pinned axis get `values[0]`, and the other runs take turns over all values.
    `apply(value)` is called in the scenario's process before any of the user's code is loaded.
    """

    name: str
    values: Sequence[Any]
    apply: Callable[[Any], object]

    def __post_init__(self) -> None:
        if len(self.values) < 2:
            raise ValueError(f"axis {self.name!r} needs a plain value and at least one other")
