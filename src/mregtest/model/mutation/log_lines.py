"""Tells whether a mutant can affect nothing but what is logged."""

import ast
import re
from collections.abc import Iterator

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.source_map import MutantLocation, SourceMap, end_of, start_of

_LEVELS = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical", "log"})
_LOGGER = re.compile(r"(^|[._])log(s|ger|ging)?($|[._(])|getLogger|get_logger", re.IGNORECASE)


def affects_only_logs(mutant: Mutant, location: MutantLocation, source_map: SourceMap) -> bool:
    """Return True if the mutant lies in a logging call, or in a value that only such calls use."""
    position = source_map.position(mutant.span.line, mutant.span.column)
    if any(start_of(call) <= position < end_of(call) for call in _log_calls(location.statement)):
        return True
    function = location.function
    return function is not None and _only_feeds_logs(location.statement, function.node, set())


def _log_calls(node: ast.AST) -> Iterator[ast.Call]:
    for call in ast.walk(node):
        match call:
            case ast.Call(func=ast.Attribute(value=logger, attr=level)) if level in _LEVELS:
                if _LOGGER.search(ast.unparse(logger)):
                    yield call


def _only_feeds_logs(statement: ast.stmt, function: ast.AST, followed: set[str]) -> bool:
    """Return True if the statement sets a local name whose every use ends in a logging call."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            pass
        case _:
            return False
    if name in followed:
        return True
    nodes = list(ast.walk(function))
    if any(isinstance(node, ast.Global | ast.Nonlocal) and name in node.names for node in nodes):
        return False
    uses = {
        node
        for node in nodes
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
    }
    harmless = {node for call in _log_calls(function) for node in ast.walk(call)}
    for other in nodes:
        is_user = isinstance(other, ast.Assign | ast.AnnAssign) and uses & set(ast.walk(other))
        if (
            is_user
            and isinstance(other, ast.stmt)
            and _only_feeds_logs(other, function, {*followed, name})
        ):
            harmless.update(ast.walk(other))
    return bool(uses) and uses <= harmless
