"""Where nodes lie in the source.

Statements take their place from Python's own parser. Only the statement that holds an expression
is printed to find it, since libcst's positions for a whole file cost more than parsing it.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import libcst as cst
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider

from mregtest.discovery.tree import SyntaxTree
from mregtest.model.mutant import Span

_NO_BODY = cst.SimpleStatementSuite([cst.Pass()])
_HEADED = (cst.FunctionDef, cst.ClassDef, cst.With, cst.If, cst.For, cst.While)


@dataclass(frozen=True)
class _Printed:
    ranges: Mapping[cst.CSTNode, CodeRange]
    lines: list[str]
    first: int  # The printed line that the statement starts on, decorators aside.


def _in_order(nodes: Sequence[ast.AST]) -> Iterator[ast.stmt]:
    for node in nodes:
        if isinstance(node, ast.stmt):
            yield node
        for name in ("body", "handlers", "cases", "orelse", "finalbody"):
            if inner := getattr(node, name, None):
                yield from _in_order(inner)


class Positions:
    def __init__(self, tree: SyntaxTree) -> None:
        self._tree = tree
        self._lines = tree.source.lines
        self._printed: dict[int, _Printed] = {}

    @cached_property
    def _twins(self) -> dict[int, ast.stmt]:
        statement = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
        kinds = {kind for kind in self._tree.by_kind if issubclass(kind, statement)}
        ours = [id(node) for node in self._tree.nodes if type(node) in kinds]
        return dict(zip(ours, _in_order(self._tree.statements), strict=True))

    def span(self, node: cst.CSTNode) -> Span:
        """Without the node's own parentheses, but with its decorators."""
        if type(node) is cst.SimpleStatementLine:
            first, last = self.span(node.body[0]), self.span(node.body[-1])
            return Span(first.line, first.column, last.end_line, last.end_column)
        if twin := self._twins.get(id(node)):
            line, end_line = self._tree.first_line(twin), twin.end_lineno or twin.lineno
            column = self._column(line, twin.col_offset)
            return Span(line, column, end_line, self._column(end_line, twin.end_col_offset or 0))
        holder = next(up for _, up in self._tree.lineage(node) if id(up) in self._twins)
        if not isinstance(node, cst.BaseExpression):
            return self.span(holder)
        printed = self._print(holder)
        found = printed.ranges[node]
        start = self._place(holder, printed, found.start, is_end=False)
        return Span(*start, *self._place(holder, printed, found.end, is_end=True))

    def _column(self, line: int, offset: int) -> int:
        text = self._lines[line - 1]
        return offset if text.isascii() else len(text.encode()[:offset].decode())

    def _print(self, statement: cst.CSTNode) -> _Printed:
        if id(statement) not in self._printed:
            head = statement
            if isinstance(head, _HEADED):
                rest = {"orelse": None} if hasattr(head, "orelse") else {}
                head = head.with_changes(body=_NO_BODY, **rest)
            alone = self._tree.module.with_changes(
                body=[head], header=(), footer=(), has_trailing_newline=True
            )
            ranges = MetadataWrapper(alone, unsafe_skip_copy=True).resolve(PositionProvider)
            first = ranges[head].start.line
            self._printed[id(statement)] = _Printed(ranges, alone.code.split("\n"), first)
        return self._printed[id(statement)]

    def _place(
        self, statement: cst.CSTNode, printed: _Printed, at: CodePosition, *, is_end: bool
    ) -> tuple[int, int]:
        twin = self._twins[id(statement)]
        line, skipped = twin.lineno + at.line - printed.first, 0
        actual, before = self._lines[line - 1], printed.lines[at.line - 1][: at.column]
        if line == twin.lineno:
            skipped = self._column(line, twin.col_offset)
            if isinstance(twin, ast.If) and actual.startswith("elif", skipped):
                skipped += len("el")
        if actual.startswith(before, skipped):
            column = skipped + len(before)
            if is_end or not actual[column : column + 1].isspace():
                return line, column
        # Indents and form feeds are printed differently, so go by the visible characters.
        visible = [index for index in range(skipped, len(actual)) if not actual[index].isspace()]
        count = len("".join(before.split()))
        return line, visible[count - 1] + 1 if is_end else visible[count]
