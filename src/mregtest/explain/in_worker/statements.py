"""Which statement a line belongs to, and which variables that statement mentions."""

import ast
import tokenize
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_BLOCKS = frozenset({"body", "orelse", "finalbody", "handlers", "cases"})


class Statement(NamedTuple):
    """A simple statement, or the head of a compound one."""

    line: int
    read: frozenset[tuple[str, ...]]  # Dotted names, in parts.
    mentioned: tuple[tuple[str, ...], ...]
    returns: bool


@cache
def statements_of(filename: str) -> dict[int, Statement]:
    """Return the statement on each line of a file, or nothing if it cannot be parsed."""
    try:
        with tokenize.open(filename) as stream:
            tree = ast.parse(stream.read())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[int, Statement] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            parts = [part for head in _head(node) for part in ast.walk(head)]
            names = [(name, part) for part in parts if (name := _dotted(part))]
            updates = isinstance(node, ast.AugAssign)
            statement = Statement(
                node.lineno,
                frozenset(name for name, part in names if updates or not _is_stored(part)),
                tuple(dict.fromkeys(name for name, _ in names)),
                isinstance(node, ast.Return),
            )
            ends = [getattr(part, "end_lineno", None) or 0 for part in parts]
            found |= dict.fromkeys(range(node.lineno, max([node.lineno, *ends]) + 1), statement)
    return found


def _head(node: ast.stmt) -> Iterator[ast.AST]:
    """Yield the parts of a statement that are outside its blocks."""
    for name, value in ast.iter_fields(node):
        if name not in _BLOCKS:
            values = value if isinstance(value, list) else [value]
            yield from (child for child in values if isinstance(child, ast.AST))


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _dotted(node: ast.AST) -> tuple[str, ...]:
    """Return the parts of a name such as `a.b.c`, and () for any other node."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return (*owner, node.attr)
    return ()
