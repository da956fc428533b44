"""The base of every rewrite of the user's syntax trees, and the helper calls that they insert."""

import ast
from typing import Any

from mregtest.interpreter.builtin_namespace import helper_name

# Annotations may be read back as text, patterns allow no calls, and the rest hold no code.
_SKIPPED_FIELDS = frozenset({"annotation", "returns", "type_params", "pattern", "ctx", "op", "ops"})
_BLOCK_FIELDS = frozenset({"body", "orelse", "finalbody"})
_COMPILERS = frozenset({"jit", "njit", "vectorize", "guvectorize", "cfunc", "script", "kernel"})

Function = ast.FunctionDef | ast.AsyncFunctionDef
Position = dict[str, Any]
Argument = ast.expr | str | tuple[str, ...] | bool | None


class Rewriter:
    """Changes a tree in place, and passes over the parts in which no call may be inserted.

    A subclass handles a kind of node, such as `ast.Call`, with a method that returns the node or
    its replacement. `visit_Call` gets the node first, and must visit the children itself.
    `leave_Call` gets it after its children. Both kinds of function go to `visit_function`.
    """

    def visit(self, node: Any) -> Any:
        """Rewrite a node, and return what takes its place."""
        kind = type(node).__name__
        node = getattr(self, "visit_" + kind, self.visit_children)(node)
        leave = getattr(self, "leave_" + kind, None)
        return node if leave is None else leave(node)

    def visit_children(self, node: Any, *, skip: str = "") -> Any:
        """Rewrite the fields of a node, except the one named by `skip`, and return the node."""
        for field in node._fields:
            value = getattr(node, field, None)
            if not value or field in _SKIPPED_FIELDS or field == skip:
                continue
            if isinstance(value, ast.AST):
                setattr(node, field, self.visit(value))
            elif field in _BLOCK_FIELDS:
                setattr(node, field, self.visit_block(value))
            elif isinstance(value, list):
                for index, child in enumerate(value):
                    if isinstance(child, ast.AST):
                        value[index] = self.visit(child)
        return node

    def visit_block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """Rewrite a block. A subclass may add statements to it."""
        return [self.visit(statement) for statement in statements]

    def visit_function(self, node: Function) -> None:
        """Rewrite a function that the interpreter itself will run."""
        self.visit_children(node)

    def visit_FunctionDef(self, node: Function) -> Function:
        # A compiler such as Numba would reject the calls of helpers.
        if not is_compiled_elsewhere(node):
            self.visit_function(node)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def _unchanged(self, node: ast.AST) -> ast.AST:
        return node

    visit_Name = visit_Constant = visit_TypeAlias = _unchanged


def preamble_length(body: list[ast.stmt]) -> int:
    """Return how many statements must stay first: a docstring and future imports."""
    count = 0
    match body:
        case [ast.Expr(value=ast.Constant(value=str())), *_]:
            count = 1
    while count < len(body) and getattr(body[count], "module", None) == "__future__":
        count += 1
    return count


def parameters_of(arguments: ast.arguments, *, has_receiver: bool) -> list[ast.arg]:
    """Return a function's parameters in order, without the `self` or `cls` of a method."""
    positional = [*arguments.posonlyargs, *arguments.args][has_receiver:]
    return [*filter(None, [*positional, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg])]


def start_of(node: Any) -> Position:
    """Return the empty position at which a node starts, as keywords for a new node."""
    line, column = node.lineno, node.col_offset
    return {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}


def extent_of(node: Any) -> Position:
    """Return the whole position of a node, as keywords for a new node."""
    return {**start_of(node), "end_lineno": node.end_lineno, "end_col_offset": node.end_col_offset}


def helper_call(helper: str, position: Position, *arguments: Argument) -> ast.Call:
    """Return a call of a helper. An argument that is not an expression becomes a constant."""
    constant: Any = ast.Constant  # Its stub lacks tuples, which the compiler takes.
    values = [
        argument if isinstance(argument, ast.expr) else constant(argument, **position)
        for argument in arguments
    ]
    return ast.Call(ast.Name(helper_name(helper), ast.Load(), **position), values, [], **position)


def called_name(node: ast.expr) -> str:
    """Return the last name of what is called, such as "sort" for `items.sort()`, or ""."""
    callee = node.func if isinstance(node, ast.Call) else node
    return getattr(callee, "id", None) or getattr(callee, "attr", "")


def is_compiled_elsewhere(function: Function) -> bool:
    """Return True for a function under a compiler such as Numba, which would refuse probes."""
    return any(called_name(decorator) in _COMPILERS for decorator in function.decorator_list)
