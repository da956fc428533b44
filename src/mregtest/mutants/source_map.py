"""Where a mutant lies in its file: which probe shows that it ran, and which function holds it."""

import __future__

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from mregtest.interpreter.rewriter import Function, is_compiled_elsewhere
from mregtest.mutants.mutant import Mutant
from mregtest.mutants.probes.names import function_probe, statement_probe

Position = tuple[int, int]  # A line, and a column in UTF-8 bytes as `ast` counts them.

# These change what a function is, even where their line never runs.
_RESHAPING_KEYWORDS = re.compile(r"\b(?:yield|global|nonlocal)\b")


@dataclass(frozen=True)
class TopLevelFunction:
    """A function or method that lies in no other function. It is the unit that can be swapped."""

    node: Function
    classes: tuple[str, ...]  # The names of the classes around it, outermost first.
    probe: str

    @property
    def lines(self) -> tuple[int, int]:
        """Its first and last line, decorators included."""
        return start_of(self.node)[0], end_of(self.node)[0]


@dataclass(frozen=True)
class MutantLocation:
    """A mutant's place in the syntax tree of its file."""

    statement: ast.stmt  # The innermost one that holds the mutant.
    probe: str  # A run that never hits it cannot be affected by the mutant.
    function: TopLevelFunction | None
    line: int = 0  # Of the statement that has the probe. 0 if it is that of a function or module.
    default_of: TopLevelFunction | None = None  # Set if it lies in the default of a parameter.


def start_of(node: ast.stmt | ast.expr) -> Position:
    decorators = getattr(node, "decorator_list", None)
    return decorators[0].lineno if decorators else node.lineno, node.col_offset


def end_of(node: ast.stmt | ast.expr) -> Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements that lie directly in a node, or in its `except` and `case` clauses."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _statements_in(child)


class SourceMap:
    """One file of the code under audit, parsed. `path` is the one that reports show."""

    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.source = source
        self.lines = source.split("\n")
        self._tree = ast.parse(source)

    @cached_property
    def future_flags(self) -> int:
        """The flags that the file's `__future__` imports give the compiler."""
        names = {
            alias.name
            for statement in self._tree.body
            if isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
            for alias in statement.names
        }
        return sum(getattr(__future__, name).compiler_flag for name in names)

    @cached_property
    def functions(self) -> list[TopLevelFunction]:
        return list(self._functions_in(self._tree, ()))

    def _functions_in(self, node: ast.AST, classes: tuple[str, ...]) -> Iterator[TopLevelFunction]:
        for child in _statements_in(node):
            if isinstance(child, ast.ClassDef):
                yield from self._functions_in(child, (*classes, child.name))
            elif not isinstance(child, Function):
                yield from self._functions_in(child, classes)
            elif not is_compiled_elsewhere(child):
                name = ".".join([*classes, child.name])
                yield TopLevelFunction(child, classes, function_probe(self.path, name))

    @cached_property
    def _function_by_node(self) -> dict[ast.AST, TopLevelFunction]:
        return {function.node: function for function in self.functions}

    def position(self, line: int, column: int) -> Position:
        """Turn a column in code points into one in bytes."""
        return line, len(self.lines[line - 1][:column].encode(errors="surrogatepass"))

    def location_of(self, mutant: Mutant) -> MutantLocation:
        module_probe = function_probe(self.path, "")
        start = self.position(mutant.span.line, mutant.span.column)
        around = self.statements_around(start)
        if not around:  # The whole module is replaced.
            return MutantLocation(self._tree.body[0], module_probe, None)
        innermost = around[-1]
        function_depths = [
            at for at, outer in enumerate(around[:-1]) if isinstance(outer, Function)
        ]
        if function_depths and _reshapes_its_function(mutant):
            del around[function_depths[-1] + 1 :]  # It matters once the `def` has run.

        # Class bodies and compiled functions get no probes, so the statement around them serves.
        probed, function, in_class_body = around[0], None, False
        for outer, inner in pairwise(around):
            if isinstance(outer, Function):
                if is_compiled_elsewhere(outer):
                    break
                function, in_class_body = function or self._function_by_node[outer], False
            elif isinstance(outer, ast.ClassDef):
                in_class_body = True
            if not in_class_body:
                probed = inner
        if _has_no_probe(probed):
            return MutantLocation(innermost, function.probe if function else module_probe, function)
        defined = self._function_by_node.get(innermost)
        default_of = defined if defined and _is_in_default(defined.node, start) else None
        probe = statement_probe(self.path, probed)
        return MutantLocation(innermost, probe, function, probed.lineno, default_of)

    def statements_around(self, position: Position) -> list[ast.stmt]:
        """Return the statements that hold a position, outermost first."""
        around: list[ast.stmt] = []
        while True:
            for statement in _statements_in(around[-1] if around else self._tree):
                if start_of(statement) <= position < end_of(statement):
                    around.append(statement)
                    break
            else:
                return around


def _is_in_default(function: Function, position: Position) -> bool:
    defaults = filter(None, (*function.args.defaults, *function.args.kw_defaults))
    return any(start_of(default) <= position < end_of(default) for default in defaults)


def _reshapes_its_function(mutant: Mutant) -> bool:
    keywords = _RESHAPING_KEYWORDS.findall
    return keywords(mutant.original) != keywords(mutant.replacement)


def _has_no_probe(statement: ast.stmt) -> bool:
    """Return True for a docstring or a future import, which must stay first in their block."""
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or getattr(statement, "module", None) == "__future__"
