"""The rewrite that makes a test's own functions report their calls.

Each starts with a call of the helper `called`, which `CallOutTracer` gives. That adds an event
only if the code under audit is the caller.
"""

import ast
from types import CodeType

from mregtest.interpreter.rewriter import (
    Function,
    Rewriter,
    called_name,
    helper_call,
    parameters_of,
    preamble_length,
    start_of,
)

# Reading a property passes nothing out, and only pytest calls a fixture.
_UNTRACED_DECORATORS = frozenset({"property", "cached_property", "fixture"})


def with_call_out_probes(module: str | bytes | ast.Module, filename: str) -> CodeType:
    """Return the code of a file of tests or of their helpers. A given tree is changed in place."""
    tree = module if isinstance(module, ast.Module) else ast.parse(module, filename)
    _CallOutRewriter().visit(tree)
    return compile(tree, filename, "exec", dont_inherit=True)


class _CallOutRewriter(Rewriter):
    """Puts the helper's call into each function and lambda of one tree."""

    def __init__(self) -> None:
        self._class: str | None = None  # The class whose body is being rewritten.

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.ClassDef:
        outer, self._class = self._class, node.name
        self.visit_children(node)
        self._class = outer
        return node

    def visit_If(self, node: ast.If) -> ast.If:
        match node.body[0]:
            case ast.Assign(targets=[ast.Name(id=name)]) if name.startswith("@py_format"):
                return node  # pytest's explanation of an `assert` is large, and holds no function.
        self.visit_children(node)
        return node

    def visit_function(self, node: Function) -> None:
        owner, self._class = self._class, None
        self.visit_children(node)
        self._class = owner
        decorators = {called_name(decorator) for decorator in node.decorator_list}
        is_test = node.name.startswith("test")
        if is_test or decorators & _UNTRACED_DECORATORS or not is_traced_call_out(node.name):
            return
        has_receiver = owner is not None and "staticmethod" not in decorators
        name = node.name if owner is None else f"{owner}.{node.name}"
        kept = preamble_length(node.body)
        near = node.body[min(kept, len(node.body) - 1)]
        call = _report(name, parameters_of(node.args, has_receiver=has_receiver), near)
        node.body.insert(kept, ast.Expr(call, **start_of(near)))

    def leave_Lambda(self, node: ast.Lambda) -> ast.Lambda:
        call = _report("<lambda>", parameters_of(node.args, has_receiver=False), node.body)
        node.body = ast.BoolOp(ast.Or(), [call, node.body], **start_of(node.body))
        return node


def _report(name: str, parameters: list[ast.arg], near: ast.AST) -> ast.Call:
    position = start_of(near)
    names = [parameter.arg for parameter in parameters]
    values = [ast.Name(parameter, ast.Load(), **position) for parameter in names]
    return helper_call("called", position, (name, *names), *values)


def is_traced_call_out(name: str) -> bool:
    """Return False for a special method that only reads, such as `__len__` or `__hash__`.

    The interpreter decides how often and in which order those run.
    """
    is_special = name.startswith("__") and name.endswith("__")
    return not is_special or name in ("__call__", "__init__", "__setitem__", "__delitem__")
