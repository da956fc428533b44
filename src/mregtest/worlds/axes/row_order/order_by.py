"""Adds sort keys to an SQL query, so as to choose an order that the query leaves open."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NamedTuple

from mregtest.worlds.world import Draw

_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|[:@$]?\w+|[();]""", re.DOTALL
)
# SQLite sorts the rows of these as it makes them, whichever way it scans.
_SORTED_ANYWAY = frozenset({"group", "union", "intersect", "except"})
_CHANGING = frozenset({"into", "update", "delete"})
# A function's rows, and those of a sorted subquery, come in an order that callers may rely on.
_ORDERED_SOURCE = re.compile(r"\bfrom\s+[\w.]+\s*\(|\border\s+by\b", re.IGNORECASE)


class Query(NamedTuple):
    """A query, cut in two where further sort keys go."""

    start: str
    end: str
    words: tuple[str, ...]  # Those of `start` that are outside all brackets, in lower case.

    def with_keys(self, keys: Iterable[str]) -> str:
        opening = "," if "order" in self.words else "ORDER BY"
        return f"{self.start}\n{opening} {', '.join(keys)} {self.end}"  # The line may be a comment.


def last_keys(columns: Iterable[int], draw: Draw) -> list[str]:
    """Return the keys that sort by the columns in these places, counted from 1."""
    return [f"{column} {'DESC' if draw.index % 2 else 'ASC'}" for column in columns]


@lru_cache(maxsize=1024)
def sqlite_query(text: str) -> Query | None:
    """Return the query, or None if it is none or a reversed scan will do."""
    query = _cut(text, ("limit", ";"))
    return query if query and not _SORTED_ANYWAY.union({"order"}).isdisjoint(query.words) else None


@lru_cache(maxsize=1024)
def postgresql_query(text: str) -> Query | None:
    """Return the query, or None if it is none or leaves no order open."""
    query = _cut(text.rstrip("; \n\t"), ("limit", "offset", "fetch", "for", ";"))
    if query is None or "from" not in query.words or ";" in _TOKEN.findall(query.end):
        return None
    return query if "order" in query.words or not _ORDERED_SOURCE.search(query.start) else None


def _cut(text: str, endings: Container[str]) -> Query | None:
    depth, end, words = 0, len(text), []
    for token in _TOKEN.finditer(text):
        word = token[0].lower()
        depth += (word == "(") - (word == ")")
        if depth == 0 and word in endings:
            end = token.start()
            break
        if depth == 0 and word.isalpha():
            words.append(word)
    if "select" not in words or words[0] not in ("select", "with") or _CHANGING.intersection(words):
        return None
    return Query(text[:end], text[end:], tuple(words))
