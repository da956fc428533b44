"""Finds where nodes lie in the source.

Statements take their position from Python's own parser. To find an expression, libcst prints only
the statement that holds it, since its positions for a whole file cost more than parsing the file.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import libcst as cst
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider

from mregtest.mutants.discovery.syntax_tree import SyntaxTree
from mregtest.mutants.mutant import Span

_NO_BODY = cst.SimpleStatementSuite([cst.Pass()])
_STATEMENTS_WITH_A_HEADER = (cst.FunctionDef, cst.ClassDef, cst.With, cst.If, cst.For, cst.While)


@dataclass(frozen=True)
class _PrintedStatement:
    """One statement as libcst prints it alone, with the range of each node in that text."""

    ranges: Mapping[cst.CSTNode, CodeRange]
    lines: list[str]
    first: int  # The printed line that the statement starts on, decorators aside.


def _in_order(nodes: Sequence[ast.AST]) -> Iterator[ast.stmt]:
    """Yield these statements and all that are nested in them, in source order."""
    for node in nodes:
        if isinstance(node, ast.stmt):
            yield node
        for name in ("body", "handlers", "cases", "orelse", "finalbody"):
            if inner := getattr(node, name, None):
                yield from _in_order(inner)


class Positions:
    """The spans of the nodes of one file."""

    def __init__(self, tree: SyntaxTree) -> None:
        self._tree = tree
        self._lines = tree.source.lines
        self._printed: dict[int, _PrintedStatement] = {}

    @cached_property
    def _ast_statements(self) -> dict[int, ast.stmt]:
        """The `ast` statement that matches each libcst statement, by the id of the latter."""
        statement = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
        kinds = {kind for kind in self._tree.by_kind if issubclass(kind, statement)}
        ours = [id(node) for node in self._tree.nodes if type(node) in kinds]
        return dict(zip(ours, _in_order(self._tree.statements), strict=True))

    def statement(self, node: cst.CSTNode) -> ast.stmt:
        """Return a statement as `ast` parses it."""
        return self._ast_statements[id(node)]

    def span(self, node: cst.CSTNode) -> Span:
        """Return a node's span, with its decorators but without its own parentheses."""
        if type(node) is cst.SimpleStatementLine:
            first, last = self.span(node.body[0]), self.span(node.body[-1])
            return Span(first.line, first.column, last.end_line, last.end_column)
        if ast_statement := self._ast_statements.get(id(node)):
            line, end_line = (
                self._tree.first_line(ast_statement),
                ast_statement.end_lineno or ast_statement.lineno,
            )
            column = self._column(line, ast_statement.col_offset)
            return Span(
                line, column, end_line, self._column(end_line, ast_statement.end_col_offset or 0)
            )
        statement = next(
            parent for _, parent in self._tree.lineage(node) if id(parent) in self._ast_statements
        )
        if not isinstance(node, cst.BaseExpression):
            return self.span(statement)
        printed = self._print(statement)
        found = printed.ranges[node]
        start = self._source_position(statement, printed, found.start, is_end=False)
        return Span(*start, *self._source_position(statement, printed, found.end, is_end=True))

    def _column(self, line: int, offset: int) -> int:
        """Convert an offset in UTF-8 bytes, as `ast` gives it, to one in characters."""
        text = self._lines[line - 1]
        return offset if text.isascii() else len(text.encode()[:offset].decode())

    def _print(self, statement: cst.CSTNode) -> _PrintedStatement:
        """Print a statement alone. The body of a compound statement is left out to save time."""
        if id(statement) not in self._printed:
            head = statement
            if isinstance(head, _STATEMENTS_WITH_A_HEADER):
                rest = {"orelse": None} if hasattr(head, "orelse") else {}
                head = head.with_changes(body=_NO_BODY, **rest)
            alone = self._tree.module.with_changes(
                body=[head], header=(), footer=(), has_trailing_newline=True
            )
            ranges = MetadataWrapper(alone, unsafe_skip_copy=True).resolve(PositionProvider)
            first = ranges[head].start.line
            self._printed[id(statement)] = _PrintedStatement(ranges, alone.code.split("\n"), first)
        return self._printed[id(statement)]

    def _source_position(
        self, statement: cst.CSTNode, printed: _PrintedStatement, at: CodePosition, *, is_end: bool
    ) -> tuple[int, int]:
        """Convert a position in the printed statement to a line and column of the file."""
        ast_statement = self._ast_statements[id(statement)]
        line, skipped = ast_statement.lineno + at.line - printed.first, 0
        actual, before = self._lines[line - 1], printed.lines[at.line - 1][: at.column]
        if line == ast_statement.lineno:
            skipped = self._column(line, ast_statement.col_offset)
            if isinstance(ast_statement, ast.If) and actual.startswith("elif", skipped):
                skipped += len("el")
        if actual.startswith(before, skipped):
            column = skipped + len(before)
            if is_end or not actual[column : column + 1].isspace():
                return line, column
        # Indents and form feeds are printed differently, so go by the visible characters.
        visible = [index for index in range(skipped, len(actual)) if not actual[index].isspace()]
        count = len("".join(before.split()))
        return line, visible[count - 1] + 1 if is_end else visible[count]
