"""Where a mutant lies in its file: which probe tells that it ran, and which function holds it."""

import __future__

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from mregtest.model.mutant import Mutant
from mregtest.model.probes import Function, function_probe, is_compiled_elsewhere, statement_probe

Position = tuple[int, int]  # A line, and a column in UTF-8 bytes as `ast` counts.

# These change what a function is even where their line never runs.
_RESHAPING = re.compile(r"\b(?:yield|global|nonlocal)\b")


@dataclass(frozen=True)
class TopLevelFunction:
    """A function that is in no other."""

    node: Function
    classes: tuple[str, ...]
    probe: str

    @property
    def lines(self) -> tuple[int, int]:
        return start_of(self.node)[0], end_of(self.node)[0]


@dataclass(frozen=True)
class MutantLocation:
    statement: ast.stmt  # The innermost one that holds the mutant.
    anchor: str
    unit: TopLevelFunction | None


def start_of(node: ast.stmt | ast.expr) -> Position:
    decorators = getattr(node, "decorator_list", None)
    return decorators[0].lineno if decorators else node.lineno, node.col_offset


def end_of(node: ast.stmt | ast.expr) -> Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _statements_in(child)


class SourceMap:
    def __init__(self, shown: str, source: str) -> None:
        self.shown = shown
        self.source = source
        self.lines = source.split("\n")
        self._tree = ast.parse(source)

    @cached_property
    def future_flags(self) -> int:
        imports = [it for it in self._tree.body if isinstance(it, ast.ImportFrom)]
        names = {alias.name for it in imports if it.module == "__future__" for alias in it.names}
        return sum(getattr(__future__, name).compiler_flag for name in names)

    @cached_property
    def units(self) -> list[TopLevelFunction]:
        def walk(node: ast.AST, classes: tuple[str, ...]) -> Iterator[TopLevelFunction]:
            for child in _statements_in(node):
                if isinstance(child, ast.ClassDef):
                    yield from walk(child, (*classes, child.name))
                elif not isinstance(child, Function):
                    yield from walk(child, classes)
                elif not is_compiled_elsewhere(child):
                    name = ".".join([*classes, child.name])
                    yield TopLevelFunction(child, classes, function_probe(self.shown, name))

        return list(walk(self._tree, ()))

    @cached_property
    def _unit_of(self) -> dict[ast.AST, TopLevelFunction]:
        return {unit.node: unit for unit in self.units}

    def position(self, line: int, column: int) -> Position:
        return line, len(self.lines[line - 1][:column].encode(errors="surrogatepass"))

    def place(self, mutant: Mutant) -> MutantLocation:
        chain = self._chain(self.position(mutant.span.line, mutant.span.column))
        if not chain:  # The whole module is replaced.
            return MutantLocation(self._tree.body[0], function_probe(self.shown, ""), None)
        statement = chain[-1]
        functions = [at for at, it in enumerate(chain[:-1]) if isinstance(it, Function)]
        if functions and _RESHAPING.findall(mutant.original) != _RESHAPING.findall(
            mutant.replacement
        ):
            del chain[functions[-1] + 1 :]
        probed, unit, in_class = chain[0], None, False
        for outer, inner in pairwise(chain):
            if isinstance(outer, Function):
                if is_compiled_elsewhere(outer):
                    break
                unit, in_class = unit or self._unit_of[outer], False
            in_class = in_class or isinstance(outer, ast.ClassDef)
            probed = probed if in_class else inner
        if _has_no_probe(probed):
            return MutantLocation(
                statement, unit.probe if unit else function_probe(self.shown, ""), unit
            )
        return MutantLocation(statement, statement_probe(self.shown, probed), unit)

    def _chain(self, position: Position) -> list[ast.stmt]:
        """The statements around a position, outermost first."""
        chain: list[ast.stmt] = []
        node: ast.AST | None = self._tree
        while node is not None:
            around = (it for it in _statements_in(node) if start_of(it) <= position < end_of(it))
            if node := next(around, None):
                chain.append(node)
        return chain


def _has_no_probe(statement: ast.stmt) -> bool:
    """Docstrings and future imports must stay first, so nothing is put in front of them."""
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or getattr(statement, "module", None) == "__future__"
