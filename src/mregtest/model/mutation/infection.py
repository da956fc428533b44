"""Tells from a mutant's shape which of the baseline's witnesses say whether it would matter."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.source_map import MutantLocation, SourceMap, end_of, start_of
from mregtest.model.probes import (
    GUARD_TAKEN,
    IMPURE,
    RECEIVER_CHANGED,
    SEEN,
    called_name,
    has_infection_probe,
    infection_probe,
    is_guard,
)

_HARMLESS_CALLS = frozenset({"len", "abs", "min", "max", "int", "float"})
_MAY_HAVE_EFFECTS = (ast.Await, ast.NamedExpr, ast.Subscript, ast.Yield, ast.YieldFrom)

Bounds = Sequence[dict[str, list[str | None]]]


@dataclass(frozen=True)
class InfectionSite:
    node: ast.Call | ast.If  # The innermost one, next to the value that is kept.
    kept: int | None  # Which of its arguments that is.
    sites: tuple[str, ...]
    marks: tuple[str, ...]  # Any of these was hit if the change would have altered a value.
    droppable: bool  # Not evaluating what the mutant leaves out can have no effect.

    @property
    def seen(self) -> str:
        return self.sites[-1] + SEEN

    @property
    def doubts(self) -> tuple[str, ...]:
        """Probes that forbid skipping a scenario."""
        return (*self.marks, *(site + IMPURE for site in self.sites))


def infection_site_of(
    source_map: SourceMap, place: MutantLocation, mutant: Mutant
) -> InfectionSite | None:
    span, statement = mutant.span, place.statement
    first = source_map.position(span.line, span.column)
    last = source_map.position(span.end_line, span.end_column)
    if mutant.replacement.strip() == "pass":
        whole = first == start_of(statement) and last[0] == end_of(statement)[0]
        return _for_statement(source_map.shown, statement) if whole else None
    if "(" not in mutant.original:
        return None
    original, replacement = _expression(mutant.original), _expression(mutant.replacement)
    if (
        not isinstance(original, ast.Call)
        or replacement is None
        or not has_infection_probe(original)
    ):
        return None
    inside = (
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and first <= start_of(node) and end_of(node) <= last
    )
    call = max(
        inside, key=lambda node: (-node.lineno, -node.col_offset, end_of(node)), default=None
    )
    return _for_call(source_map.shown, call, replacement) if call else None


def _expression(text: str) -> ast.expr | None:
    try:
        return ast.parse(f"({text}\n)", mode="eval").body
    except SyntaxError:
        return None


def _for_statement(shown: str, statement: ast.stmt) -> InfectionSite | None:
    if isinstance(statement, ast.If) and is_guard(statement):
        site = infection_probe(shown, statement)
        return InfectionSite(
            statement, 0, (site,), (site + GUARD_TAKEN,), _harmless([statement.test])
        )
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and called_name(call) == "sort" and has_infection_probe(call):
        site = infection_probe(shown, call)
        parts = [call.func, *call.args, *call.keywords]
        return InfectionSite(call, None, (site,), (site + RECEIVER_CHANGED,), _harmless(parts))
    return None


def _for_call(shown: str, call: ast.Call, replacement: ast.expr) -> InfectionSite | None:
    site = infection_probe(shown, call)
    if called_name(call) == "sorted":
        is_list = isinstance(replacement, ast.Call) and called_name(replacement) == "list"
        kept = getattr(replacement, "args", [])
        if is_list and len(kept) == len(call.args) == 1 and _is_same(kept[0], call.args[0]):
            return InfectionSite(call, 0, (site,), (f"{site}#0",), _harmless(call.keywords))
        return None
    if isinstance(call.func, ast.Attribute) and _is_same(call.func.value, replacement):
        return InfectionSite(call, None, (site,), (site + RECEIVER_CHANGED,), droppable=False)
    for index, argument in enumerate(call.args):
        droppable = _harmless([*call.args[:index], *call.args[index + 1 :], *call.keywords])
        mark = f"{site}#{index}"
        if _is_same(argument, replacement):
            return InfectionSite(call, index, (site,), (mark,), droppable)
        nested = isinstance(argument, ast.Call) and has_infection_probe(argument)
        if nested and (inner := _for_call(shown, argument, replacement)):  # type: ignore[arg-type]
            sites, marks = (site, *inner.sites), (mark, *inner.marks)
            return InfectionSite(
                inner.node, inner.kept, sites, marks, droppable and inner.droppable
            )
    return None


def _is_same(left: ast.AST, right: ast.AST) -> bool:
    return ast.dump(left) == ast.dump(right)


def _harmless(dropped: Iterable[ast.AST]) -> bool:
    return not any(
        isinstance(node, _MAY_HAVE_EFFECTS)
        or (isinstance(node, ast.Call) and getattr(node.func, "id", "") not in _HARMLESS_CALLS)
        for node in chain.from_iterable(map(ast.walk, dropped))
    )


def advice(witness: InfectionSite, bounds: Bounds) -> str:
    """What a scenario would have to do for the change to matter."""
    node = witness.node
    if isinstance(node, ast.If):
        return _guard_advice(node, witness, bounds)
    name = called_name(node)
    subject = (
        node.args[witness.kept] if witness.kept is not None else getattr(node.func, "value", node)
    )
    value = f"`{ast.unparse(subject)}`"
    if name in ("sorted", "sort"):
        return f"{value} is already in order in every scenario; add one where it is not."
    if name in ("round", "abs"):
        return f"no scenario gives {value} a value that `{name}` changes; add one that does."
    if name.startswith(("min", "max")) and len(node.args) == 2 and witness.kept is not None:
        limit = _limit(node.args, 1 - witness.kept, witness, bounds)
        side = "above" if name.startswith("min") else "below"
        return f"no scenario takes {value} {side} {limit}; add one that does."
    return f"no scenario takes {value} outside its bounds; add one that does."


def _guard_advice(node: ast.If, witness: InfectionSite, bounds: Bounds) -> str:
    assert isinstance(node.test, ast.Compare)
    operands = [node.test.left, node.test.comparators[0]]
    assigned = [ast.unparse(target) for target in getattr(node.body[0], "targets", ())]
    kept = int(ast.unparse(operands[1]) in assigned)
    rises = isinstance(node.test.ops[0], ast.Gt | ast.GtE) != bool(kept)
    side = "above" if rises else "below"
    reach = "to or " if isinstance(node.test.ops[0], ast.GtE | ast.LtE) else ""
    limit = _limit(operands, 1 - kept, witness, bounds)
    value = f"`{ast.unparse(operands[kept])}`"
    return f"no scenario takes {value} {reach}{side} {limit}; add one that does."


def _limit(operands: Sequence[ast.expr], index: int, witness: InfectionSite, bounds: Bounds) -> str:
    values = {it[witness.sites[-1]][index] for it in bounds if witness.sites[-1] in it}
    return (len(values) == 1 and values.pop()) or f"`{ast.unparse(operands[index])}`"
