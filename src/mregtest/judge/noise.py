"""Recognises the misses that are seldom worth acting on, such as those in text for people."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from mregtest.interpreter.rewriter import Function
from mregtest.mutants.mutant import Mutant
from mregtest.mutants.source_map import MutantLocation, SourceMap, end_of, start_of

LOG_LINE = "a log line"

_LEVELS = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical", "log"})
_LOGGER = re.compile(r"(^|[._])log(s|ger|ging)?($|[._(])|getLogger|get_logger", re.IGNORECASE)
_DESCRIBES_AN_OBJECT = re.compile(r"__(rich_)?repr__|_repr_\w+_|__dir__")
_DISPLAYS = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp
_ABOUT_THE_MODULE = frozenset({"__doc__", "__all__"})

# Yields the expressions under a node whose values end up as one kind of text.
Sinks = Callable[[ast.AST], Iterator[ast.expr]]


def noise_kind(mutant: Mutant, location: MutantLocation, source_map: SourceMap) -> str | None:
    """Return what alone the mutant can change, such as "a log line", or None if it may do more."""
    if any(map(_DESCRIBES_AN_OBJECT.fullmatch, mutant.function.split("."))):
        return "how an object is shown"
    position = source_map.position(mutant.span.line, mutant.span.column)
    statement, function = location.statement, location.function
    if mutant.operator == "drop-lock" and _holds_one_access(statement):
        return "a lock around a single read or write"
    if mutant.operator == "drop-copy" and "deepcopy" not in mutant.original:
        if position in map(start_of, _copies_read_once(statement)):
            return "a copy that is read once"
        if function is not None and _is_fresh(mutant.replacement, statement, function.node):
            return "a copy of something that the function has just made"
    for kind, sinks in _SINKS.items():
        if any(start_of(sink) <= position < end_of(sink) for sink in sinks(statement)):
            return kind
        if function is not None and _only_feeds(sinks, statement, function.node):
            return kind
    return None


def _holds_one_access(statement: ast.stmt) -> bool:
    """Return True for a `with` around one read or write, which no other thread can interrupt."""
    match statement:
        case ast.With(body=[ast.Assign([ast.Attribute()], ast.Name() | ast.Constant())]):
            return True
        case ast.With(body=[ast.Return(ast.Call(ast.Name("len" | "bool"), [read]) | read)]):
            return isinstance(read, ast.Attribute) and isinstance(read.value, ast.Name)
    return False


def _copies_read_once(statement: ast.stmt) -> Iterator[ast.expr]:
    """Yield each shallow copy from which one item is taken, as in `table.copy().get(key)`."""
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(copy, ctx=ast.Load()) | ast.Call(ast.Attribute(copy, "get")):
                if isinstance(copy, ast.Call) and ast.unparse(copy).endswith(".copy()"):
                    yield copy


def _is_fresh(name: str, statement: ast.stmt, function: Function) -> bool:
    """Return True if the function made this variable's value, and only this statement shares it."""
    nodes = list(ast.walk(function))
    loops = [node for node in nodes if isinstance(node, ast.For | ast.While | ast.AsyncFor)]
    if any(statement in ast.walk(loop) for loop in loops):
        return False
    harmless: set[ast.AST] = set(ast.walk(statement))
    is_made = function.args.kwarg is not None and function.args.kwarg.arg == name
    for node in nodes:
        match node:
            case ast.arg(arg=parameter) if parameter == name and node is not function.args.kwarg:
                return False
            case ast.Assign([ast.Name(id=target) as variable], value) if target == name:
                if isinstance(value, _DISPLAYS):
                    is_made = True
                    harmless.add(variable)
            case ast.Attribute(variable) | ast.Subscript(variable):
                if end_of(node) < start_of(statement):  # It is being filled.
                    harmless.add(variable)
    uses = {node for node in nodes if isinstance(node, ast.Name) and node.id == name}
    return is_made and uses <= harmless


def _log_calls(node: ast.AST) -> Iterator[ast.expr]:
    for call in ast.walk(node):
        match call:
            case ast.Call(func=ast.Attribute(value=logger, attr=level)) if level in _LEVELS:
                if _LOGGER.search(ast.unparse(logger)):
                    yield call


def _error_messages(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the first argument of each error and warning. Any other may be data for a handler."""
    for inner in ast.walk(node):
        match inner:
            case (
                ast.Raise(exc=ast.Call(args=[message, *_])) | ast.Assert(msg=ast.expr() as message)
            ):
                yield message
            case ast.Call(func=ast.Attribute(attr="warn") | ast.Name("warn"), args=[message, *_]):
                yield message


def _documentation(node: ast.AST) -> Iterator[ast.expr]:
    for inner in ast.walk(node):
        match inner:
            case ast.Assign(targets=[ast.Attribute(attr=name) | ast.Name(name)], value=value):
                if name in _ABOUT_THE_MODULE:
                    yield value


_SINKS: dict[str, Sinks] = {
    LOG_LINE: _log_calls,
    "the wording of an error": _error_messages,
    "documentation": _documentation,
}


def _local_set_by(statement: ast.AST) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _only_feeds(sinks: Sinks, statement: ast.stmt, function: ast.AST) -> bool:
    """Return True if the statement sets a local name whose every use ends in one of the sinks."""
    if (first := _local_set_by(statement)) is None:
        return False
    uses: dict[str, set[ast.AST]] = defaultdict(set)
    feeds: dict[ast.AST, str] = {}  # For each node of an assignment, the name that it sets.
    shared: set[str] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            uses[node.id].add(node)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            shared.update(node.names)
        elif target := _local_set_by(node):
            feeds |= dict.fromkeys(ast.walk(node), target)
    harmless = {node for sink in sinks(function) for node in ast.walk(sink)}
    names = [first]
    for name in names:
        others = uses[name] - harmless
        if name in shared or not uses[name] or not others <= feeds.keys():
            return False
        names += {feeds[use] for use in others}.difference(names)
    return True
