"""Reads comments of the form `# mregtest: ignore[name, name] reason`."""

import ast
import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from mregtest._errors import nearest
from mregtest.mutants.discovery.syntax_tree import SyntaxTree
from mregtest.mutants.mutant import Span

_PRAGMA = re.compile(r"#\s*mregtest:\s*ignore(?![\w-])(?:\s*\[([^\]]*)\]?)?[\s:-]*(.*)")
_LAYOUT = {tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}


@dataclass(frozen=True)
class _Pragma:
    """One ignore comment."""

    line: int
    names: frozenset[str]  # Operators, packs or scan rules. An empty set means all.
    reason: str


class Pragmas:
    """The ignore comments of one file, by the lines that they cover."""

    def __init__(self, tree: SyntaxTree) -> None:
        self._path = tree.source.path
        self._all: list[_Pragma] = []
        self._by_line: dict[int, list[_Pragma]] = defaultdict(list)
        if "mregtest:" in tree.source.text:
            self._read(tree)

    def _read(self, tree: SyntaxTree) -> None:
        """Note the lines that each pragma covers.

        On the first or last line of a statement it covers the statement, with the body of a `def`
        or `class`. On a line between them it covers only that line.
        """
        definitions = {
            line: node.end_lineno or line
            for statement in tree.statements
            for node in ast.walk(statement)
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            for line in (node.lineno, tree.first_line(node))
        }
        for pragma, line, first, last in _comments(tree.source.text):
            self._all.append(pragma)
            whole = range(first, definitions.get(first, last) + 1)
            for covered in whole if line in (first, last) else [line]:
                self._by_line[covered].append(pragma)

    def reason(self, span: Span, *names: str) -> str | None:
        """Return the reason of the first pragma that covers `span` for any of `names`, or None."""
        if not self._all:
            return None
        for line in range(span.line, span.end_line + 1):
            for pragma in self._by_line.get(line, ()):
                if not pragma.names or not pragma.names.isdisjoint(names):
                    return pragma.reason
        return None

    def warnings(self, known: Collection[str]) -> list[str]:
        """Return a warning for each name in a pragma that is not among `known`."""
        return [
            f"{self._path}:{pragma.line}: the pragma names {name!r}, which is no operator or "
            f"scan rule.{nearest(name, known)}"
            for pragma in self._all
            for name in sorted(pragma.names)
            if name not in known
        ]


def _comments(text: str) -> Iterator[tuple[_Pragma, int, int, int]]:
    """Yield each pragma, the line that it applies to, and that statement's first and last line."""
    above: list[_Pragma] = []  # These stand on lines of their own, and apply to the next code.
    placed: list[tuple[_Pragma, int]] = []
    first = code_line = 0
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        line = token.start[0]
        if token.type == tokenize.COMMENT:
            if found := _PRAGMA.search(token.string):
                names = frozenset((found[1] or "").replace(",", " ").split())
                pragma = _Pragma(line, names, found[2].strip() or "ignored by a pragma")
                if code_line == line:
                    placed.append((pragma, line))
                else:
                    above.append(pragma)
        elif token.type == tokenize.NEWLINE:
            yield from ((pragma, at, first, line) for pragma, at in placed)
            placed, first = [], 0
        elif token.type not in _LAYOUT:
            placed += [(pragma, line) for pragma in above]
            above, first, code_line = [], first or line, token.end[0]
