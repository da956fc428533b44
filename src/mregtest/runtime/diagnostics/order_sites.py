"""Rewrites a module so that each place where a hash or an address can show is a site."""

import ast
import builtins
import sys
from typing import Any

from mregtest.model.probes import is_compiled_elsewhere
from mregtest.runtime.diagnostics.receiving import SET_OPERATORS, name_of, received_in

# Functions and methods that go through an argument in order, and do not change it.
_ITERATING = frozenset(
    {"dict", "enumerate", "filter", "iter", "list", "map", "max", "min", "sorted", "sum", "tuple"}
    | {"zip", "extend", "extendleft", "fromkeys", "join", "update", "writelines", "writerow"}
    | {"writerows", "imap", "starmap", "array", "fromiter", "DataFrame", "Index", "Series"}
)
_SHOWING = frozenset({"ascii", "format", "print", "repr", "str"})
_LOGGING = frozenset({"critical", "debug", "error", "info", "warn", "warning"})
# Any other module of the standard library gets a set only to read it.
_NEED_THE_SET_ITSELF = frozenset(
    {"builtins", "copy", "dataclasses", "functools", "gc", "operator", "sys", "threading"}
    | {"typing", "unittest", "weakref"}
)
_LEFT_ALONE = frozenset({"annotation", "returns", "type_params", "pattern", "ctx", "op", "ops"})
# Their hashes and ids go to the interpreter and to `copy`, which have the real ones.
_NEED_REAL_NUMBERS = frozenset({"__hash__", "__deepcopy__"})
_NEVER_A_SET = (ast.Constant, ast.JoinedStr, ast.Lambda, ast.GeneratorExp, ast.ListComp)
_DISPLAYS = (ast.List, ast.Tuple, ast.Dict, ast.DictComp)


def with_sites(tree: ast.Module, path: str) -> ast.Module:
    _Rewriter(path).visit(tree)
    return tree


class _Rewriter:
    def __init__(self, path: str) -> None:
        self._path = path
        self._standard = {"reduce"}  # Names that stand for the standard library.
        self._real_numbers = False
        self._received: set[str] = set()  # Names whose values come from a caller.

    def visit(self, node: Any) -> Any:
        kind = type(node)
        if kind is ast.Name:
            wanted = node.id in ("id", "hash") and type(node.ctx) is ast.Load
            return self._site("number", node) if wanted and not self._real_numbers else node
        if kind is ast.Constant:
            return node
        outer = self._real_numbers, self._received
        if kind is ast.FunctionDef:
            if is_compiled_elsewhere(node):
                return node
            self._real_numbers = node.name in _NEED_REAL_NUMBERS
        if kind in (ast.FunctionDef, ast.AsyncFunctionDef):
            self._received = self._received | received_in(node)
        elif kind is ast.ClassDef:
            self._received = received_in(node)
        for name in node._fields:
            if name not in _LEFT_ALONE:
                self._visit_field(node, name)
        self._real_numbers, self._received = outer
        rule = getattr(self, f"_{kind.__name__.lower()}", None)
        return (rule(node) if rule else None) or node

    def _visit_field(self, node: ast.AST, name: str) -> None:
        value = getattr(node, name, None)
        if type(value) is list:
            value[:] = [self.visit(it) if isinstance(it, ast.AST) else it for it in value]
        elif name == "format_spec" and value is not None:
            self._visit_field(value, "values")  # It must stay a bare f-string.
        elif isinstance(value, ast.AST):
            setattr(node, name, self.visit(value))

    def _site(self, use: str, node: ast.expr) -> ast.expr:
        span = (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
        key = f"{use} {' '.join(map(str, span))} {self._path}"
        parts = [ast.Name(f"__mreg_{use}__", ast.Load()), ast.Constant(key)]
        if use in ("iterate", "show", "argument"):
            parts.append(ast.Constant(name_of(node) in self._received))
        helper, constant, *received = (ast.copy_location(part, node) for part in parts)
        return ast.copy_location(ast.Call(helper, [constant, node, *received], []), node)

    def _iterated(self, node: ast.expr) -> ast.expr:
        skipped = isinstance(node, (*_NEVER_A_SET, *_DISPLAYS, ast.Starred))
        return node if skipped else self._site("iterate", node)

    def _passed(self, node: ast.expr) -> ast.expr:
        skipped = isinstance(node, (*_NEVER_A_SET, *_DISPLAYS, ast.Starred, ast.Compare))
        is_arithmetic = isinstance(node, ast.BinOp) and not isinstance(node.op, SET_OPERATORS)
        return node if skipped or is_arithmetic else self._site("argument", node)

    def _shown(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Tuple):
            node.elts = [*map(self._shown, node.elts)]
        skipped = isinstance(node, (*_NEVER_A_SET, ast.Tuple, ast.Starred))
        return node if skipped else self._site("show", node)

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            if _only_reads_sets(alias.name):
                self._standard.add(alias.asname or alias.name.partition(".")[0])

    def _importfrom(self, node: ast.ImportFrom) -> None:
        if not node.level and _only_reads_sets(node.module or ""):
            self._standard.update(alias.asname or alias.name for alias in node.names)

    def _for(self, node: ast.For | ast.comprehension) -> None:
        node.iter = self._iterated(node.iter)

    _comprehension = _for

    def _yieldfrom(self, node: ast.YieldFrom | ast.Starred | ast.Assign | ast.AugAssign) -> None:
        node.value = self._iterated(node.value)

    def _starred(self, node: ast.Starred) -> None:
        if type(node.ctx) is ast.Load:
            self._yieldfrom(node)

    def _assign(self, node: ast.Assign) -> None:
        if all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            self._yieldfrom(node)

    def _augassign(self, node: ast.AugAssign) -> None:
        if type(node.op) is ast.Add:
            self._yieldfrom(node)

    def _formattedvalue(self, node: ast.FormattedValue) -> None:
        node.value = self._shown(node.value)

    def _joinedstr(self, node: ast.JoinedStr) -> ast.expr:
        return self._site("text", node)

    def _binop(self, node: ast.BinOp) -> ast.expr | None:
        if type(node.op) is not ast.Mod:
            return None
        node.right = self._shown(node.right)
        return self._site("text", node)

    def _call(self, node: ast.Call) -> ast.expr | None:
        root = callee = node.func
        while isinstance(root, ast.Attribute):
            root = root.value
        name = getattr(callee, "id", None) or getattr(callee, "attr", None)
        if name == "pop" and isinstance(callee, ast.Attribute) and not node.args:
            callee.value = self._site("pop", callee.value)
            return None
        showing = name in _SHOWING or name in _LOGGING or name in ("dump", "dumps")
        if showing or name in _ITERATING or getattr(root, "id", None) in self._standard:
            wrapped = self._shown if showing else self._iterated
        elif isinstance(callee, ast.Name) and hasattr(builtins, callee.id):
            return None  # Such as len(): it takes the set to no other site.
        else:
            wrapped = self._passed
        node.args = [*map(wrapped, node.args)]
        for keyword in node.keywords:
            keyword.value = wrapped(keyword.value) if keyword.arg else keyword.value
        if name == "print":
            node.args = [
                it if isinstance(it, ast.Starred) else self._site("print", it) for it in node.args
            ]
        return self._site("text", node) if name in _SHOWING else None


def _only_reads_sets(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names and top not in _NEED_THE_SET_ITSELF
