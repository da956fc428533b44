"""Finds the expressions that hold a collection which a caller supplied.

Other callers may supply a list, or members that cannot be sorted. So when such an expression
holds a set, the fault is with the caller that passed it.
"""

import ast
import re
from collections.abc import Iterator

from mregtest.interpreter.rewriter import Function

SET_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub)

_SET_ANNOTATION = re.compile(r"'?(?:\w+\.)*(?:abstract|frozen|mutable)?set\b", re.IGNORECASE)
_SET_METHODS = frozenset(dir(set)) - frozenset(dir(list))
_ANY_COLLECTION = (ast.In, ast.NotIn, ast.Is, ast.IsNot)


def received_in(scope: Function | ast.ClassDef) -> set[str]:
    """Return a function's parameters, or the `self.name` attributes that only store one.

    Those that are declared or used as a set are left out, since a list could not replace them.
    """
    names = _stored_parameters(scope) if isinstance(scope, ast.ClassDef) else _parameters(scope)
    if not names:
        return names
    return names - {name_of(operand) for node in ast.walk(scope) for operand in _used_as_sets(node)}


def name_of(node: ast.AST) -> str:
    """Return the text of `name` or `name.attribute`, and "" for any other expression."""
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _parameters(function: Function) -> set[str]:
    arguments = function.args
    every = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    return {argument.arg for argument in every if not _is_declared_a_set(argument)} - {"self"}


def _is_declared_a_set(parameter: ast.arg) -> bool:
    return bool(parameter.annotation and _SET_ANNOTATION.match(ast.unparse(parameter.annotation)))


def _stored_parameters(definition: ast.ClassDef) -> set[str]:
    """Return the attributes of `self` to which nothing but a parameter is ever assigned."""
    stored: set[str] = set()
    made: set[str] = set()
    for method in definition.body:
        if not isinstance(method, Function):
            continue
        parameters = _parameters(method)
        for node in ast.walk(method):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                found = stored if name_of(node.value) in parameters else made
                found.update(map(name_of, targets))
    return {name for name in stored - made if name.startswith("self.")}


def _used_as_sets(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the operands that this node uses in a way that needs a set."""
    if isinstance(node, ast.Attribute) and node.attr in _SET_METHODS:
        yield node.value
    elif isinstance(node, ast.BinOp) and isinstance(node.op, SET_OPERATORS):
        yield from (node.left, node.right)
    elif isinstance(node, ast.AugAssign) and isinstance(node.op, SET_OPERATORS):
        yield from (node.target, node.value)
    elif isinstance(node, ast.Compare) and not isinstance(node.ops[0], _ANY_COLLECTION):
        yield from (node.left, *node.comparators)
