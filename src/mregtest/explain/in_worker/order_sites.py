"""Rewrites code so that each use of a set's order, an address or a hash calls a helper.

Each such expression is a site. The helpers are in `fixed_order.py`.
"""

import ast
import builtins
import sys

from mregtest.explain.in_worker.received_values import SET_OPERATORS, name_of, received_in
from mregtest.interpreter.rewriter import Argument, Function, Rewriter, extent_of, helper_call

# Functions and methods that go through an argument in order, and do not change it.
_ITERATING = frozenset(
    {"dict", "enumerate", "filter", "iter", "list", "map", "max", "min", "sorted", "sum", "tuple"}
    | {"zip", "extend", "extendleft", "fromkeys", "join", "update", "writelines", "writerow"}
    | {"writerows", "imap", "starmap", "array", "fromiter", "DataFrame", "Index", "Series"}
)
_SHOWING = frozenset({"ascii", "format", "print", "repr", "str"})
_MAKING_TEXT = frozenset({"dumps", "join", "pformat"})  # They may call `repr` or `str` in C.
_LOGGING = frozenset({"critical", "debug", "error", "info", "warn", "warning"})
# Any other module of the standard library gets a set only to read it.
_NEED_THE_SET_ITSELF = frozenset(
    {"builtins", "copy", "dataclasses", "functools", "gc", "operator", "sys", "threading"}
    | {"typing", "unittest", "weakref"}
)
# Their hashes and ids go to the interpreter and to `copy`, which have the real ones.
_NEED_REAL_NUMBERS = frozenset({"__hash__", "__deepcopy__"})
_NEVER_A_SET = (ast.Constant, ast.JoinedStr, ast.Lambda, ast.GeneratorExp, ast.ListComp)
_DISPLAYS = (ast.List, ast.Tuple, ast.Dict, ast.DictComp)


def with_sites(tree: ast.Module, path: str) -> ast.Module:
    """Rewrite a tree in place, and return it. `path` goes into the keys of its sites."""
    _SiteRewriter(path).visit(tree)
    return tree


class _SiteRewriter(Rewriter):
    """Wraps each site in a call of the helper for its use, with the site's key and its value."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._standard = {"reduce"}  # Names that stand for the standard library.
        self._real_numbers = False  # Whether `id` and `hash` must be left alone here.
        self._received: set[str] = set()  # Names whose values come from a caller.

    def visit_function(self, node: Function) -> None:
        outer = self._real_numbers, self._received
        if isinstance(node, ast.FunctionDef):
            self._real_numbers = node.name in _NEED_REAL_NUMBERS
        self._received = self._received | received_in(node)
        self.visit_children(node)
        self._real_numbers, self._received = outer

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.ClassDef:
        outer = self._received
        self._received = received_in(node)
        self.visit_children(node)
        self._received = outer
        return node

    def leave_Name(self, node: ast.Name) -> ast.expr:
        if node.id in ("id", "hash") and type(node.ctx) is ast.Load and not self._real_numbers:
            return self._site("number", node)
        return node

    def leave_Import(self, node: ast.Import) -> ast.Import:
        for alias in node.names:
            if _only_reads_sets(alias.name):
                self._standard.add(alias.asname or alias.name.partition(".")[0])
        return node

    def leave_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if not node.level and _only_reads_sets(node.module or ""):
            self._standard.update(alias.asname or alias.name for alias in node.names)
        return node

    def leave_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        node.iter = self._iterated(node.iter)
        return node

    leave_comprehension = leave_For

    def leave_YieldFrom(self, node: ast.YieldFrom) -> ast.YieldFrom:
        node.value = self._iterated(node.value)
        return node

    def leave_Starred(self, node: ast.Starred) -> ast.Starred:
        if type(node.ctx) is ast.Load:
            node.value = self._iterated(node.value)
        return node

    def leave_Assign(self, node: ast.Assign) -> ast.Assign:
        if all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            node.value = self._iterated(node.value)
        return node

    def leave_AugAssign(self, node: ast.AugAssign) -> ast.AugAssign:
        if type(node.op) is ast.Add:
            node.value = self._iterated(node.value)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.FormattedValue:
        node.value = self._shown(self.visit(node.value))
        if node.format_spec is not None:
            # It must stay a bare f-string, so only its parts are rewritten.
            self.visit_children(node.format_spec)
        return node

    def leave_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return self._site("text", node)

    def leave_BinOp(self, node: ast.BinOp) -> ast.expr:
        if type(node.op) is not ast.Mod:
            return node
        node.right = self._shown(node.right)
        return self._site("text", node)

    def leave_Call(self, node: ast.Call) -> ast.expr:
        root = callee = node.func
        while isinstance(root, ast.Attribute):
            root = root.value
        name = getattr(callee, "id", None) or getattr(callee, "attr", None)
        if name == "pop" and isinstance(callee, ast.Attribute) and not node.args:
            callee.value = self._site("pop", callee.value)
            return node
        if name in _SHOWING or name in _LOGGING or name in ("dump", "dumps"):
            as_site = self._shown
        elif name in _ITERATING or getattr(root, "id", None) in self._standard:
            as_site = self._iterated
        elif isinstance(callee, ast.Name) and hasattr(builtins, callee.id):
            return node  # A function such as `len` takes the set to no other site.
        else:
            as_site = self._passed
        node.args = [as_site(argument) for argument in node.args]
        for keyword in node.keywords:
            if keyword.arg:
                keyword.value = as_site(keyword.value)
        if name == "print":
            for index, argument in enumerate(node.args):
                if not isinstance(argument, ast.Starred):
                    node.args[index] = self._site("print", argument)
        return self._site("text", node) if name in _SHOWING | _MAKING_TEXT else node

    def _site(self, use: str, node: ast.expr) -> ast.expr:
        """Return the expression in a helper call. Its key holds the use, the span and the path."""
        span = f"{node.lineno} {node.col_offset} {node.end_lineno} {node.end_col_offset}"
        arguments: list[Argument] = [f"{use} {span} {self._path}", node]
        if use in ("iterate", "show", "argument"):
            arguments.append(name_of(node) in self._received)
        return helper_call(use, extent_of(node), *arguments)

    def _iterated(self, node: ast.expr) -> ast.expr:
        """Make a site of an expression that is gone through in order, if it could be a set."""
        skipped = isinstance(node, (*_NEVER_A_SET, *_DISPLAYS, ast.Starred))
        return node if skipped else self._site("iterate", node)

    def _passed(self, node: ast.expr) -> ast.expr:
        """Make a site of an argument, if it could be a set."""
        skipped = isinstance(node, (*_NEVER_A_SET, *_DISPLAYS, ast.Starred, ast.Compare))
        is_arithmetic = isinstance(node, ast.BinOp) and not isinstance(node.op, SET_OPERATORS)
        return node if skipped or is_arithmetic else self._site("argument", node)

    def _shown(self, node: ast.expr) -> ast.expr:
        """Make a site of an expression that is turned into text, if it could hold a set."""
        if isinstance(node, ast.Tuple):
            node.elts = [self._shown(element) for element in node.elts]
        skipped = isinstance(node, (*_NEVER_A_SET, ast.Tuple, ast.Starred))
        return node if skipped else self._site("show", node)


def _only_reads_sets(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names and top not in _NEED_THE_SET_ITSELF
