"""Rewrites the code under audit so that it counts steps, reports reach and traces its results.

The calls go into the functions themselves. Wrappers would change identity, stack depth and
pickling, and a profile hook would make a suite three times slower.
"""

import ast
from dataclasses import dataclass
from types import CodeType
from typing import Any

from mregtest.model.probes import (
    MUTANT_RAN,
    Function,
    called_name,
    function_probe,
    has_infection_probe,
    infection_probe,
    is_compiled_elsewhere,
    is_guard,
    statement_probe,
)
from mregtest.model.requests import ProbeLevel

# Their results and how often they run are the interpreter's business, not the program's.
_UNTRACED = frozenset({"__hash__", "__del__", "__sizeof__", "__length_hint__"})
_CONSUMERS = frozenset({"all", "any", "dict", "list", "max", "min", "set", "sum", "tuple"})
_LEFT_ALONE = frozenset({"annotation", "returns", "type_params", "ctx", "op", "ops", "pattern"})
_BLOCKS = frozenset({"body", "orelse", "finalbody"})


@dataclass(frozen=True)
class Instruments:
    probes: ProbeLevel
    traces_calls: bool


def instrumented(
    source: str | bytes | ast.Module,
    filename: str,
    shown: str,
    instruments: Instruments,
    *,
    mutated: bool = False,
    fragment_flags: int | None = None,
) -> CodeType:
    """`fragment_flags` are the future imports of the file that `source` is one function of."""
    tree = source if isinstance(source, ast.Module) else ast.parse(source, filename)
    whole = fragment_flags is None
    _Rewriter(shown, instruments, mark_functions=mutated and not whole).module(tree, mutated, whole)
    try:
        code: CodeType = compile(tree, filename, "exec", fragment_flags or 0, dont_inherit=True)
        return code
    except SyntaxError as error:
        if tree is source or not instruments.traces_calls or "statically nested" not in error.msg:
            raise
    untraced = Instruments(instruments.probes, traces_calls=False)
    return instrumented(
        source, filename, shown, untraced, mutated=mutated, fragment_flags=fragment_flags
    )


def _place(node: Any) -> dict[str, Any]:
    line, column = node.lineno, node.col_offset
    return {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}


def _call(helper: str, near: ast.AST, *arguments: ast.expr | str | None) -> ast.Call:
    place = _place(near)
    values = [it if isinstance(it, ast.expr) else ast.Constant(it, **place) for it in arguments]
    return ast.Call(ast.Name(f"__mreg_{helper}__", ast.Load(), **place), values, [], **place)


def _statement(helper: str, near: ast.AST, *arguments: ast.expr | str | None) -> ast.stmt:
    return ast.Expr(_call(helper, near, *arguments), **_place(near))


def _preamble_length(body: list[ast.stmt]) -> int:
    """How many statements must stay first: a docstring and future imports."""
    first = body[0] if body else None
    value = first.value if isinstance(first, ast.Expr) else None
    count = int(isinstance(value, ast.Constant) and isinstance(value.value, str))
    while count < len(body) and getattr(body[count], "module", None) == "__future__":
        count += 1
    return count


class _Rewriter:
    def __init__(self, shown: str, instruments: Instruments, *, mark_functions: bool) -> None:
        self._shown = shown
        self._probes = instruments.probes
        self._traces_calls = instruments.traces_calls
        self._mark_functions = mark_functions
        self._names: list[str] = []
        self._function: Function | None = None
        self._in_class_body = False
        self._traced: str | None = None  # The name under which results are traced here.
        self._yields = False

    def module(self, tree: ast.Module, mutated: bool, whole: bool) -> None:
        kept = _preamble_length(tree.body)
        body = self._block(tree.body[kept:])
        if whole and tree.body:
            near = tree.body[min(kept, len(tree.body) - 1)]
            opening = [_statement("enter", near, function_probe(self._shown, ""))]
            body = opening + [_statement("hit", near, MUTANT_RAN)] * mutated + body
        tree.body[kept:] = body

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        # A metaclass may see every name that a class body looks up.
        probing = self._probes == "statements" and not self._in_class_body
        block = []
        for statement in statements:
            if probing:
                block.append(_statement("hit", statement, statement_probe(self._shown, statement)))
            block.append(self._visit(statement))
        return block

    def _visit(self, node: Any) -> Any:
        kind = type(node)
        if kind is ast.Name or kind is ast.Constant:
            return node
        return getattr(self, f"_{kind.__name__}", self._children)(node)

    def _children(self, node: Any, *, but: str = "") -> Any:
        for field in node._fields:
            value = getattr(node, field, None)
            if not value or field in _LEFT_ALONE or field == but:
                continue
            if isinstance(value, ast.AST):
                setattr(node, field, self._visit(value))
            elif field in _BLOCKS:
                setattr(node, field, self._block(value))
            elif isinstance(value, list):
                value[:] = [self._visit(it) if isinstance(it, ast.AST) else it for it in value]
        return node

    def _TypeAlias(self, node: ast.stmt) -> ast.stmt:
        return node

    def _ClassDef(self, node: ast.ClassDef) -> ast.ClassDef:
        self._children(node, but="body")
        outer, self._in_class_body = self._in_class_body, True
        self._names.append(node.name)
        node.body = self._block(node.body)
        self._names.pop()
        self._in_class_body = outer
        return node

    def _FunctionDef(self, node: Function) -> Function:
        if is_compiled_elsewhere(node):
            return node
        self._children(node, but="body")
        outer = self._function, self._in_class_body, self._traced, self._yields
        self._names.append(node.name)
        name = ".".join(self._names)
        self._function, self._in_class_body, self._yields = node, False, False
        self._traced = name if self._traces_calls and node.name not in _UNTRACED else None
        for at, decorator in enumerate(node.decorator_list):
            if self._traced and called_name(decorator) in ("cache", "lru_cache"):
                node.decorator_list[at] = _call("cached", decorator, name, decorator)

        kept = _preamble_length(node.body)
        near = node.body[min(kept, len(node.body) - 1)]
        opening = []
        if self._probes != "none":
            opening.append(_statement("step", near))
            if outer[0] is None:
                opening.append(_statement("hit", near, function_probe(self._shown, name)))
            if self._mark_functions:
                opening.append(_statement("hit", near, MUTANT_RAN))
        last = node.body[-1]
        body = self._block(node.body[kept:])
        if self._traced:
            body = [self._guarded(body, near, last)]
        node.body[kept:] = opening + body

        self._names.pop()
        self._function, self._in_class_body, self._traced, self._yields = outer
        return node

    _AsyncFunctionDef = _FunctionDef

    def _guarded(self, body: list[ast.stmt], first: ast.stmt, last: ast.stmt) -> ast.Try:
        if not self._yields:
            body.append(ast.Expr(self._result(None, last), **_place(last)))
        report = [_statement("raise", first, self._traced), ast.Raise(**_place(first))]
        handler = ast.ExceptHandler(None, None, report, **_place(first))
        return ast.Try(body, [handler], [], [], **_place(first))

    def _result(self, value: ast.expr | None, near: ast.AST) -> ast.expr:
        function = self._function
        if function is not None and function.name == "__init__" and value is None:
            for own in (*function.args.posonlyargs, *function.args.args)[:1]:
                made = ast.Name(own.arg, ast.Load(), **_place(near))
                return _call("made", near, self._traced, made)
        return _call("return", near, self._traced, value)

    def _Return(self, node: ast.Return) -> ast.Return:
        self._children(node)
        if self._traced and not (node.value is None and self._is_generator()):
            is_none = isinstance(node.value, ast.Constant) and node.value.value is None
            node.value = self._result(None if is_none else node.value, node)
        return node

    def _is_generator(self) -> bool:
        assert self._function is not None
        pending: list[ast.AST] = list(self._function.body)
        while pending and not self._yields:
            node = pending.pop()
            self._yields = isinstance(node, ast.Yield | ast.YieldFrom)
            if not isinstance(node, Function | ast.Lambda):
                pending.extend(ast.iter_child_nodes(node))
        return self._yields

    def _Yield(self, node: ast.Yield | ast.YieldFrom) -> ast.expr:
        self._children(node)
        self._yields = True
        if self._traced:
            helper = "yield" if isinstance(node, ast.Yield) else "delegate"
            node.value = _call(helper, node, self._traced, node.value)
        return node

    _YieldFrom = _Yield

    def _Lambda(self, node: ast.Lambda) -> ast.Lambda:
        yields = self._yields
        self._children(node)
        self._yields = yields
        if self._traces_calls:
            node.body = _call("return", node, ".".join([*self._names, "<lambda>"]), node.body)
        return node

    def _GeneratorExp(self, node: ast.GeneratorExp) -> ast.GeneratorExp:
        self._children(node)
        if self._traced:
            node.elt = _call("yield", node, self._traced, node.elt)
        return node

    def _comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self._children(node)
        if self._probes != "none" and not self._in_class_body:
            node.ifs.insert(0, _call("step", node.target))
        return node

    def _For(self, node: ast.For | ast.AsyncFor | ast.While) -> ast.stmt:
        self._children(node)
        if self._probes != "none" and not self._in_class_body:
            node.body.insert(0, _statement("step", node))
        return node

    _AsyncFor = _While = _For

    def _If(self, node: ast.If) -> ast.If:
        guard = self._witnessing() and is_guard(node)
        self._children(node)
        if guard and isinstance(test := node.test, ast.Compare):
            place = _place(test)
            sign = ast.Constant(type(test.ops[0]).__name__, **place)
            opened = _call("guard", test, infection_probe(self._shown, node))
            node.test = ast.Call(opened, [sign, test.left, test.comparators[0]], [], **place)
        return node

    def _Call(self, node: ast.Call) -> ast.Call:
        witnessed = self._witnessing() and has_infection_probe(node)
        first = node.args[0] if node.args else None
        if isinstance(first, ast.GeneratorExp) and getattr(node.func, "id", "") in _CONSUMERS:
            # Its items go no further than this call, so tracing each would only cost time.
            self._children(first)
            self._children(node, but="args")
            node.args[1:] = map(self._visit, node.args[1:])
        else:
            self._children(node)
        if witnessed:
            node.args.insert(0, node.func)
            node.func = _call("witness", node, infection_probe(self._shown, node))
        return node

    def _witnessing(self) -> bool:
        return self._probes == "statements" and not self._in_class_body
