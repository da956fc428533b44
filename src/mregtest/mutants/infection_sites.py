"""Finds the probes that show whether a mutant would have changed a value.

A mutant infects a run when it changes a value there. A dropped clamp does so only if the clamp
ever binds, and a dropped sort only if its input is ever out of order. The baseline notes that for
each such call, so these mutants need not face the tests in which they change nothing.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from mregtest.interpreter.rewriter import called_name
from mregtest.mutants.mutant import Mutant
from mregtest.mutants.probes.names import (
    CLAMP_TAKEN,
    IMPURE,
    RECEIVER_CHANGED,
    SEEN,
    has_infection_probe,
    infection_probe,
    may_be_clamp,
)
from mregtest.mutants.source_map import MutantLocation, SourceMap, end_of, start_of

_HARMLESS_CALLS = frozenset({"len", "abs", "min", "max", "int", "float"})
_MAY_HAVE_EFFECTS = (ast.Await, ast.NamedExpr, ast.Subscript, ast.Yield, ast.YieldFrom)


@dataclass(frozen=True)
class InfectionSite:
    """The clamp, sort or rounding that a mutant drops. Calls may be nested, as in `min(max())`."""

    node: ast.Call | ast.If  # The innermost one, next to the value that the mutant keeps.
    kept: int | None  # Which argument that value is. None if it is the method's object.
    probes: tuple[str, ...]  # Of each dropped call, outermost first.
    marks: tuple[str, ...]  # One of these is hit when dropping the calls would change a value.
    droppable: bool  # What the mutant no longer evaluates can have no side effect.

    @property
    def seen(self) -> str:
        """The probe that is hit whenever the site is evaluated."""
        return self.probes[-1] + SEEN

    @property
    def doubts(self) -> tuple[str, ...]:
        """The probes that are hit when the site changes a value or may have a side effect."""
        return (*self.marks, *(probe + IMPURE for probe in self.probes))


def infection_site_of(
    source_map: SourceMap, location: MutantLocation, mutant: Mutant
) -> InfectionSite | None:
    """Return the site that the mutant drops, or None if it makes some other change."""
    if mutant.other_edits:
        return None
    span, statement = mutant.span, location.statement
    start = source_map.position(span.line, span.column)
    end = source_map.position(span.end_line, span.end_column)
    if mutant.replacement.strip() == "pass":
        is_whole = start == start_of(statement) and end[0] == end_of(statement)[0]
        return _site_of_statement(source_map.path, statement) if is_whole else None
    if "(" not in mutant.original:
        return None
    original, replacement = _expression(mutant.original), _expression(mutant.replacement)
    if not isinstance(original, ast.Call) or replacement is None:
        return None
    if not has_infection_probe(original):
        return None
    calls = [
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and start <= start_of(node) and end_of(node) <= end
    ]
    if not calls:
        return None
    outermost = max(calls, key=lambda call: (-call.lineno, -call.col_offset, end_of(call)))
    return _site_of_call(source_map.path, outermost, replacement)


def _expression(text: str) -> ast.expr | None:
    try:
        return ast.parse(f"({text}\n)", mode="eval").body
    except SyntaxError:
        return None


def _site_of_statement(path: str, statement: ast.stmt) -> InfectionSite | None:
    """Return the site of a statement such as `if x > top: x = top` or `items.sort()`."""
    if isinstance(statement, ast.If) and may_be_clamp(statement):
        probe = infection_probe(path, statement)
        droppable = _are_harmless([statement.test])
        return InfectionSite(statement, 0, (probe,), (probe + CLAMP_TAKEN,), droppable)
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and called_name(call) == "sort" and has_infection_probe(call):
        probe = infection_probe(path, call)
        droppable = _are_harmless([call.func, *call.args, *call.keywords])
        return InfectionSite(call, None, (probe,), (probe + RECEIVER_CHANGED,), droppable)
    return None


def _site_of_call(path: str, call: ast.Call, replacement: ast.expr) -> InfectionSite | None:
    """Return the site of a call that is replaced by one of its arguments, or by its object."""
    probe = infection_probe(path, call)
    if called_name(call) == "sorted":
        if not _is_list_of_same(call, replacement):
            return None
        return InfectionSite(call, 0, (probe,), (f"{probe}#0",), _are_harmless(call.keywords))
    if isinstance(call.func, ast.Attribute) and _is_same(call.func.value, replacement):
        return InfectionSite(call, None, (probe,), (probe + RECEIVER_CHANGED,), droppable=False)
    for index, argument in enumerate(call.args):
        droppable = _are_harmless([*call.args[:index], *call.args[index + 1 :], *call.keywords])
        mark = f"{probe}#{index}"
        if _is_same(argument, replacement):
            return InfectionSite(call, index, (probe,), (mark,), droppable)
        if not isinstance(argument, ast.Call) or not has_infection_probe(argument):
            continue
        if inner := _site_of_call(path, argument, replacement):
            probes, marks = (probe, *inner.probes), (mark, *inner.marks)
            droppable = droppable and inner.droppable
            return InfectionSite(inner.node, inner.kept, probes, marks, droppable)
    return None


def _is_list_of_same(call: ast.Call, replacement: ast.expr) -> bool:
    """Return True if the replacement is `list(x)` where the call's one argument is `x`."""
    return (
        isinstance(replacement, ast.Call)
        and called_name(replacement) == "list"
        and len(replacement.args) == len(call.args) == 1
        and _is_same(replacement.args[0], call.args[0])
    )


def _is_same(left: ast.AST, right: ast.AST) -> bool:
    return ast.dump(left) == ast.dump(right)


def _are_harmless(expressions: Iterable[ast.AST]) -> bool:
    """Return True if evaluating these can have no side effect."""
    return not any(
        isinstance(node, _MAY_HAVE_EFFECTS)
        or (isinstance(node, ast.Call) and getattr(node.func, "id", "") not in _HARMLESS_CALLS)
        for node in chain.from_iterable(map(ast.walk, expressions))
    )
