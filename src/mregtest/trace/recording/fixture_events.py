"""Keeps the events of the wide fixtures that a test sets up, for its later runs in one process."""

from collections.abc import Callable, Hashable
from itertools import chain


class FixtureEvents:
    """The lines of each such fixture, placed by how many of the test's own lines came before.

    A later run finds the fixture set up already. Its trace gets the same lines in the same place.
    """

    def __init__(self) -> None:
        self._lines: dict[int, dict[Hashable, list[bytes]]] = {}
        self._position = 0

    def rewind(self) -> None:
        """Start a run of the test."""
        self._position = 0

    def writer_for(self, fixture: Hashable) -> Callable[[bytes], None]:
        """Return what takes the lines of a fixture that is set up now, in place of earlier ones."""
        lines: list[bytes] = []
        self._lines.setdefault(self._position, {})[fixture] = lines
        return lines.append

    def up_to(self, line: bytes) -> list[bytes]:
        """Return the next of the test's own lines, after those of fixtures that come before it."""
        before = self._lines.get(self._position)
        self._position += 1
        return [*chain.from_iterable(before.values()), line] if before else [line]
