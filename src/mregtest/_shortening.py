"""Shortens a list for a message to its first items and a count of the rest."""

from collections.abc import Sequence


def first_lines(lines: Sequence[str], most: int) -> list[str]:
    """Return the first lines, and one that counts the rest if there are more."""
    if len(lines) <= most:
        return [*lines]
    return [*lines[:most], f"and {len(lines) - most:,} more"]


def first_names(names: Sequence[str], most: int = 1) -> str:
    """Return the first names and a count of the rest, such as `a, b and 3 more`."""
    shown = first_lines(names, most)
    return " ".join([", ".join(shown[:most]), *shown[most:]])
