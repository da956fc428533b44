"""Adds sort keys to an SQL query, so as to choose an order that the query leaves open."""

import re
from collections.abc import Iterable
from functools import lru_cache

_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|[:@$]?\w+|[();]""", re.DOTALL
)
# SQLite sorts the rows of these as it makes them, whichever way it scans.
_SORTED_ANYWAY = frozenset({"group", "union", "intersect", "except"})


@lru_cache(maxsize=1024)
def _place_for_keys(query: str) -> tuple[int, str] | None:
    """Return where further keys go and what leads them in, or None if a reversed scan will do."""
    depth, end, words = 0, len(query), []
    for token in _TOKEN.finditer(query):
        word = token[0].lower()
        depth += (word == "(") - (word == ")")
        if depth == 0 and word in ("limit", ";"):
            end = token.start()
            break
        if depth == 0 and word.isalpha():
            words.append(word)
    if "select" not in words or words[0] not in ("select", "with") or "into" in words:
        return None
    if "order" in words:
        return end, ","
    return None if _SORTED_ANYWAY.isdisjoint(words) else (end, "ORDER BY")


def with_last_keys(query: str, keys: Iterable[str]) -> str | None:
    """Return the query with these keys after its own, or None if it sorts and groups nothing."""
    if place := _place_for_keys(query):
        end, opening = place
        # The new line ends a comment.
        return f"{query[:end]}\n{opening} {', '.join(keys)} {query[end:]}"
    return None
