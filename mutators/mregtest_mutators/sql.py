"""Finds the ORDER BY clauses of SQL in string literals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from mregtest import Site
from mregtest_mutators.syntax import enclosing

SqlText = cst.SimpleString | cst.FormattedString

# Prose says "order by" too, so lower case counts only beside other words of SQL.
_LOOKS_LIKE_SQL = re.compile(r"ORDER\s+BY|(?is:\bselect\b.*\bfrom\b|\bover\s*\()")
_ORDER_BY = re.compile(r"[ \t]*\border\s+by\b", re.IGNORECASE)
_TOKEN = re.compile(
    r"'[^']*'|--.*|\{[^{}]*\}|[(),;]|\b(?:limit|offset|fetch|for|rows|range|groups|separator)\b",
    re.IGNORECASE,
)
_QUOTES = re.compile(r"""\w*('''|\"\"\"|'|")""")
_WITHIN_GROUP = re.compile(r"within\s+group\s*\(\s*$", re.IGNORECASE)
_BLANK_END = re.compile(r"(?:\s|\\n)*$")


@dataclass(frozen=True)
class OrderBy:
    """Where a clause lies in the source text of a literal."""

    start: int
    last_comma: int | None  # The one in front of its last key, if it has several.
    end: int


def is_sql(literal: SqlText, site: Site) -> bool:
    """Return True if a literal, with those that it is joined to, reads as SQL."""
    whole: cst.CSTNode = literal
    while isinstance(parent := site.parent(whole), cst.ConcatenatedString):
        whole = parent
    return bool(_LOOKS_LIKE_SQL.search(site.code(whole))) and not enclosing(whole, cst.Raise, site)


def order_by_clauses(code: str) -> Iterator[OrderBy]:
    """Yield each clause that lies wholly in this literal, and that the query can do without."""
    quotes = _QUOTES.match(code)
    assert quotes
    limit = len(code) - len(quotes[1])
    for keyword in _ORDER_BY.finditer(code, quotes.end(), limit):
        depth, comma, end = 0, None, limit
        for token in _TOKEN.finditer(code, keyword.end(), limit):
            depth += (token[0] == "(") - (token[0] == ")")
            if depth == 0 and token[0] == ",":
                comma = token.start()
            elif depth < 0 or (depth == 0 and (token[0].isalpha() or token[0][0] in ";-")):
                end = token.start()
                break
        keys = _BLANK_END.sub("", code[keyword.end() : end])
        is_whole = keys and depth <= 0 and not keys.endswith(",")
        # A placeholder that goes would leave its value with no place.
        has_placeholder = re.search(r"\?|%[s(]|\{\}|(?<!:):\w|\$\d", keys)
        if is_whole and not has_placeholder and not _WITHIN_GROUP.search(code, 0, keyword.start()):
            yield OrderBy(keyword.start(), comma, keyword.end() + len(keys))


def without_order(literal: SqlText, site: Site, *, last_key_only: bool) -> Iterator[str]:
    """Yield the literal without each of its ORDER BY clauses, or without the last key of each."""
    parts = getattr(literal, "parts", [literal])
    if not any("order" in getattr(part, "value", "").lower() for part in parts):
        return
    code = site.code(literal.with_changes(lpar=(), rpar=()))
    if _ORDER_BY.search(code) and is_sql(literal, site) and not _is_continued(literal, site):
        for clause in order_by_clauses(code):
            start = clause.last_comma if last_key_only else clause.start
            if start is not None:
                yield code[:start] + code[clause.end :]


def _is_continued(literal: SqlText, site: Site) -> bool:
    """Return True if the literal that follows goes on with the keys of the last clause."""
    parent = site.parent(literal)
    if not isinstance(parent, cst.ConcatenatedString) or parent.left is not literal:
        return False
    return bool(re.match(r"""\w*["']+\s*(,|asc\b|desc\b)""", site.code(parent.right), re.I))
