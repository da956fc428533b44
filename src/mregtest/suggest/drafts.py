"""Turns an existing test into drafts: what it does through the public interface, unasserted."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from mregtest.interpreter.rewriter import Function
from mregtest.suggest.source_tests import Origin
from mregtest.suggest.statements import bound_in, calls_in, names_in, parsed, target_of

RESULTS = (
    "results = [future.result() for future in futures]"  # The statement that follows two threads.
)

_MOST_STATEMENTS = 30
_LONGEST_CONSTANT = 600
_PRIVATE = re.compile(r"(^|\.)_(?!_\w+__$)")
_ASSERTS = re.compile(r"assert|check_|fail")
_EXPECTS_AN_ERROR = re.compile(r"(?i)raises|warns|logs")


@dataclass(frozen=True)
class Draft:
    """The statements of a possible test."""

    origin: Origin
    statements: tuple[str, ...]
    subject: str = ""  # The function that it is about, and what it checks. They make its name.
    purpose: str = "gives_the_expected_value"
    imports: frozenset[str] = frozenset()
    checks: str = ""  # The expression that it asserts on, once that is chosen.
    is_direct: bool = False  # It is one call of a public function, and needs no fixture.
    # The statements that are known to give a list, a dict or the like.
    containers: frozenset[str] = field(default=frozenset(), compare=False)
    words: frozenset[str] = field(default=frozenset(), compare=False)  # Those of the mutant.
    empties_a_result: bool = False  # That may be the package's own state.

    @property
    def size(self) -> int:
        return sum(len(statement) + 20 for statement in self.statements) + len(self.checks)

    @property
    def has_threads(self) -> bool:
        return any("ThreadPoolExecutor" in one for one in self.imports)


def drafts_of(origin: Origin, case: int) -> Iterator[Draft]:
    """Yield a draft for each group of a test's assertions that shares no variable with others."""
    if (parameters := origin.parameters(case)) is None:
        return
    private = {
        one.asname or one.name
        for node in origin.module.imports
        for one in node.names
        if _PRIVATE.search(one.name)
    }
    body = [pair for pair in _statements(origin.node.body) if _is_public(parsed(pair[0]), private)]
    statements = [(statement, False) for statement in parameters] + body
    statements = [
        (statement, False)
        for statement in _constants(origin, [statement for statement, _ in statements])
    ] + statements
    local = set(origin.fixtures).union(
        *(bound_in(parsed(statement)) for statement, _ in statements)
    )
    names = [
        {name for name in names_in(parsed(statement)) if name in local or "." in name}
        for statement, _ in statements
    ]
    groups = _groups(names)
    checked = [group for group in groups if any(statements[at][1] for at in group)] or [set()]
    shared = set(range(len(statements))).difference(*checked)
    for group in checked:
        own = without_unused([statements[at][0] for at in sorted(group | shared)])
        if 0 < len(own) <= _MOST_STATEMENTS:
            yield Draft(origin, own, next(filter(None, map(subject_of, reversed(own))), ""))


def with_setup(draft: Draft) -> Draft:
    """Return the draft with the statements in front by which its fixtures build what it reads."""
    setup = [] if draft.is_direct else draft.origin.setup
    built = set().union(*(bound_in(parsed(statement)) for statement in setup))
    wanted = set().union(*(names_in(parsed(statement)) for statement in draft.statements))
    kept: list[str] = []
    for statement in reversed(setup):
        names = names_in(parsed(statement))
        if any(name in built or "." in name for name in names & wanted):
            kept.insert(0, statement)
            wanted |= names
    is_new = (
        not set(kept) & set(draft.statements)
        and len(kept) + len(draft.statements) <= _MOST_STATEMENTS
    )
    return replace(draft, statements=(*kept, *draft.statements)) if is_new else draft


def subject_of(statement: str) -> str:
    """Return the name of the function that a statement is about, or nothing if it calls none."""
    for call in calls_in(statement):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "list")
        if isinstance(getattr(call.func, "value", None), ast.Constant):
            continue  # As in `", ".join(...)`.
        if isinstance(call.func, ast.Attribute) or not hasattr(builtins, name):
            return name
    return ""


def _statements(body: Sequence[ast.stmt]) -> Iterator[tuple[str, bool]]:
    """Yield each statement, and whether it comes from an assertion."""
    for node in body:
        if (operands := _asserted(node)) is not None:
            yield from ((ast.unparse(ast.Expr(one)), True) for one in operands)
        elif isinstance(node, ast.With | ast.AsyncWith) and node is body[-1]:
            header = ast.unparse(type(node)(node.items, [ast.Pass()], lineno=0)).rpartition("\n")[0]
            if _EXPECTS_AN_ERROR.search(header):
                yield ast.unparse(node), True
            else:
                yield from ((header, False), *_statements(node.body))
        elif isinstance(node, ast.For) and (first := _first_item(node)):
            yield f"{ast.unparse(node.target)} = {ast.unparse(first)}", False
            yield from _statements(node.body)
        elif not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Constant):
            statement = ast.unparse(_WithoutAssertions().generic_visit(deepcopy(node)))
            yield statement, statement != ast.unparse(node) or isinstance(node, ast.With)


def _first_item(loop: ast.For) -> ast.expr | None:
    """Return the first item of a loop over a display, if its body can run without the loop."""
    if any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(loop)):
        return None
    first = next(iter(getattr(loop.iter, "elts", ())), None)
    return None if isinstance(first, ast.Starred) else first


def _asserted(node: ast.AST) -> list[ast.expr] | None:
    """Return the values that an assertion computes, or None if the statement is no assertion."""
    match node:
        case ast.Assert(test):
            values = [test]
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name), values)) if (
            _ASSERTS.match(name)
        ):
            values = [] if _EXPECTS_AN_ERROR.search(name) else values
        case _:
            return None
    return [one for value in values for one in _operands(value) if _computes(one)]


def _operands(value: ast.expr) -> list[ast.expr]:
    match value:
        case ast.Compare(left, _, others):
            return [one for value in (left, *others) for one in _operands(value)]
        case ast.BoolOp(_, values):
            return [one for value in values for one in _operands(value)]
        case ast.UnaryOp(ast.Not(), operand):
            return _operands(operand)
        # These look at only a part of a result, or hide its order.
        case ast.Subscript(ast.Call() as call) | ast.Call(ast.Name("len"), [ast.Call() as call]):
            return _operands(call)
        case ast.Call(ast.Name("set" | "sorted" | "isinstance" | "bool" | "type"), [inner, *_]):
            return _operands(inner)
    return [value]


def _computes(value: ast.expr) -> bool:
    """Return False for an expected value, and for a bare name, whose value is seen anyway."""
    has_names = any(not hasattr(builtins, name) and name != "pytest" for name in names_in(value))
    return has_names and not isinstance(value, ast.Name | ast.Starred)


class _WithoutAssertions(ast.NodeTransformer):
    """Leaves of each assertion only the calls that it makes."""

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        if (operands := _asserted(node)) is None:
            return self.generic_visit(node)
        acting = (one for one in operands if isinstance(one, ast.Call | ast.Await | ast.Yield))
        return [ast.Expr(one) for one in acting] or [ast.Pass()]


def _is_public(statement: ast.stmt, private: set[str]) -> bool:
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(value, name) if _PRIVATE.search(name):
                if getattr(value, "id", "") != "self":
                    return False
            case ast.Name(name) if name in private:
                return False
            case ast.alias(name) if _PRIVATE.search(name):
                return False
    return True


def _constants(origin: Origin, statements: Sequence[str]) -> Iterator[str]:
    """Yield a copy of each constant of the module that the statements read, so that it can vary."""
    trees = [parsed(statement) for statement in statements]
    read = set().union(*map(names_in, trees)).difference(origin.fixtures, *map(bound_in, trees))
    for name, value in origin.module.assigned.items():
        if name in read and not names_in(value) and len(ast.unparse(value)) < _LONGEST_CONSTANT:
            yield f"{name} = {ast.unparse(value)}"


def _groups(names: Sequence[set[str]]) -> list[set[int]]:
    """Return the positions of the statements that are linked by their names."""
    groups: list[set[int]] = []
    for at, own in enumerate(names):
        linked = [group for group in groups if any(own & names[other] for other in group)]
        groups = [group for group in groups if group not in linked] + [{at}.union(*linked)]
    return groups


def without_unused(statements: Sequence[str], checks: str = "") -> tuple[str, ...]:
    """Drop each plain value that nothing later reads, as an expected value now is."""
    kept: list[str] = []
    for statement in reversed(statements):
        node, later = parsed(statement), filter(None, (*kept, checks))
        is_plain_function = isinstance(node, Function) and not node.decorator_list
        name = getattr(node, "name", None) if is_plain_function else target_of(statement)
        if not name or subject_of(statement) or any(name in names_in(parsed(one)) for one in later):
            kept.insert(0, statement)
    return (*kept,)
