"""The rewrite that puts probes, step counts and traced results into the code under audit.

It inserts calls of these helpers, which `Probes`, `Tracer` and `InfectionProbe` install:

    hit        A function or a statement was reached.
    step       A function was entered, or a loop went round.
    enter      A module under audit began to run.
    return, yield, raise, delegate (`yield from`), made (the end of `__init__`), cached
               A result is leaving a function.
    handed     A function got these arguments.
    exhausted  A generator ran off its end.
    sort_key   A sort is about to use this key.
    infection_call, infection_if
               A clamp, sort or rounding is about to run.
"""

import ast
from collections.abc import Container, Mapping

from mregtest.interpreter.rewriter import (
    Argument,
    Function,
    Rewriter,
    called_name,
    helper_call,
    parameters_of,
    preamble_length,
    start_of,
)
from mregtest.mutants.probes.names import (
    function_probe,
    has_infection_probe,
    infection_probe,
    may_be_clamp,
    statement_probe,
)

# The interpreter, not the program, decides how often these run and what they return.
_UNTRACED = frozenset({"__hash__", "__del__", "__sizeof__", "__length_hint__"})
_NUMBERS = frozenset({"int", "float", "bool", "bytes"})
_SORTS = frozenset({"sorted", "sort", "min", "max", "nsmallest", "nlargest"})
# These use up a generator expression at once.
_CONSUMERS = frozenset({"all", "any", "dict", "list", "max", "min", "set", "sum", "tuple"})


class _Scope:
    """The module, class body or function whose code is being rewritten."""

    def __init__(
        self,
        names: tuple[str, ...],
        function: Function | None,
        traced_as: str | None,
        *,
        is_class: bool = False,
    ) -> None:
        self.names = names  # The parts of its dotted name.
        self.function = function  # The innermost function around this code.
        self.traced_as = traced_as  # Its name in the trace, or None if it is not traced.
        self.is_class = is_class


class ProbeRewriter(Rewriter):
    """Instruments one tree. `shown` is the file's path in probes. `Instruments` has the rest."""

    def __init__(
        self,
        shown: str,
        lines: Container[int],
        marks: Mapping[int, str],
        *,
        has_probes: bool,
        traces_calls: bool,
    ) -> None:
        self._shown = shown
        self._lines = lines
        self._marks = marks
        self._has_probes = has_probes
        self._traces_calls = traces_calls
        self._scope = _Scope((), None, None)
        self._yields = False  # Whether a `yield` has been found in the current function.

    def rewrite(self, tree: ast.Module, *, is_whole_file: bool) -> None:
        """Instrument a file, or one function of it."""
        kept = preamble_length(tree.body)
        first = tree.body[min(kept, len(tree.body) - 1) :][:1] if is_whole_file else []
        opening = [_statement("enter", near, function_probe(self._shown, "")) for near in first]
        tree.body[kept:] = opening + self.visit_block(tree.body[kept:])

    # A class body gets no probes or steps, since a metaclass may see every name that it looks up.

    def _is_probed(self, node: ast.stmt | ast.expr) -> bool:
        return node.lineno in self._lines and not self._scope.is_class

    @property
    def _counts_steps(self) -> bool:
        return self._has_probes and not self._scope.is_class

    def visit_block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        block = []
        for statement in statements:
            if self._is_probed(statement):
                block.append(_statement("hit", statement, statement_probe(self._shown, statement)))
            elif statement.lineno in self._marks and not self._scope.is_class:
                block.append(_statement("hit", statement, self._marks[statement.lineno]))
            block.append(self.visit(statement))
        return block

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.ClassDef:
        self.visit_children(node, skip="body")
        outer = self._scope
        names = (*outer.names, node.name)
        self._scope = _Scope(names, outer.function, outer.traced_as, is_class=True)
        node.body = self.visit_block(node.body)
        self._scope = outer
        return node

    def visit_function(self, node: Function) -> None:
        # Decorators and defaults run in the scope around the function.
        self.visit_children(node, skip="body")
        outer, outer_yields = self._scope, self._yields
        names = (*outer.names, node.name)
        name = ".".join(names)
        is_traced = self._traces_calls and node.name not in _UNTRACED
        self._scope = _Scope(names, node, name if is_traced else None)
        self._yields = False

        kept = preamble_length(node.body)
        first, last = node.body[min(kept, len(node.body) - 1)], node.body[-1]
        opening = self._function_probes(name, first, is_nested=outer.function is not None)
        body = self.visit_block(node.body[kept:])
        if is_traced:
            _trace_caches(node, name)
            opening += self._argument_probe(node, name, first, in_class=outer.is_class)
            body = [self._with_traced_exits(body, first, last)]
        node.body[kept:] = opening + body
        self._scope, self._yields = outer, outer_yields

    def _function_probes(self, name: str, first: ast.stmt, *, is_nested: bool) -> list[ast.stmt]:
        """Return the statements that open a function. Only an outermost one reports its reach."""
        if not self._has_probes:
            return []
        opening = [_statement("step", first)]
        if not is_nested:
            opening.append(_statement("hit", first, function_probe(self._shown, name)))
        return opening

    def _argument_probe(
        self, node: Function, name: str, first: ast.stmt, *, in_class: bool
    ) -> list[ast.stmt]:
        """Return the statement that reports a function's arguments, if it needs one.

        A function that is no method has one even with no argument, as `main` prints to a stream.
        """
        if node.name.startswith("__") and node.name not in ("__init__", "__call__", "__new__"):
            return []
        is_static = any(called_name(one) == "staticmethod" for one in node.decorator_list)
        parameters = _changeable_parameters(node, has_receiver=in_class and not is_static)
        if not parameters and (in_class or name != node.name or name.startswith("_")):
            return []
        stars = {node.args.vararg: "*{}", node.args.kwarg: "**"}
        names = [stars.get(parameter, "{}").format(parameter.arg) for parameter in parameters]
        values = [ast.Name(one.arg, ast.Load(), **start_of(first)) for one in parameters]
        return [_statement("handed", first, (name, *names), *values)]

    def _with_traced_exits(self, body: list[ast.stmt], first: ast.stmt, last: ast.stmt) -> ast.Try:
        """Return a body that also traces an exception, and a return by running off its end."""
        if self._yields:
            body.append(_statement("exhausted", last))
        else:
            body.append(ast.Expr(self._traced_result(None, last), **start_of(last)))
        position = start_of(first)
        report = [_statement("raise", first, self._scope.traced_as), ast.Raise(**position)]
        handler = ast.ExceptHandler(None, None, report, **position)
        return ast.Try(body, [handler], [], [], **position)

    def _traced_result(self, value: ast.expr | None, near: ast.AST) -> ast.expr:
        """Return the call that traces a result. The result of `__init__` is the new instance."""
        function, name = self._scope.function, self._scope.traced_as
        if function is not None and function.name == "__init__" and value is None:
            parameters = [*function.args.posonlyargs, *function.args.args]
            if parameters:
                instance = ast.Name(parameters[0].arg, ast.Load(), **start_of(near))
                return _call("made", near, name, instance)
        return _call("return", near, name, value)

    def leave_Return(self, node: ast.Return) -> ast.stmt:
        # An asynchronous generator may not return a value, so a bare `return` must stay bare.
        if self._scope.traced_as and node.value is None and self._is_generator():
            always = ast.Constant(True, **start_of(node))
            return ast.If(always, [_statement("exhausted", node), node], [], **start_of(node))
        if self._scope.traced_as:
            is_none = isinstance(node.value, ast.Constant) and node.value.value is None
            node.value = self._traced_result(None if is_none else node.value, node)
        return node

    def _is_generator(self) -> bool:
        """Return True if the current function yields, even in a part that is not yet visited."""
        assert self._scope.function is not None
        pending: list[ast.AST] = list(self._scope.function.body)
        while pending and not self._yields:
            node = pending.pop()
            self._yields = isinstance(node, ast.Yield | ast.YieldFrom)
            if not isinstance(node, Function | ast.Lambda):
                pending.extend(ast.iter_child_nodes(node))
        return self._yields

    def leave_Yield(self, node: ast.Yield | ast.YieldFrom) -> ast.expr:
        self._yields = True
        if self._scope.traced_as:
            helper = "yield" if isinstance(node, ast.Yield) else "delegate"
            node.value = _call(helper, node, self._scope.traced_as, node.value)
        return node

    leave_YieldFrom = leave_Yield

    def visit_Lambda(self, node: ast.Lambda) -> ast.Lambda:
        # A `yield` in a lambda does not make the function around it a generator.
        yields = self._yields
        self.visit_children(node)
        self._yields = yields
        if self._traces_calls:
            node.body = _call("return", node, ".".join([*self._scope.names, "<lambda>"]), node.body)
        return node

    def leave_GeneratorExp(self, node: ast.GeneratorExp) -> ast.GeneratorExp:
        if self._scope.traced_as:
            node.elt = _call("yield", node, self._scope.traced_as, node.elt)
        return node

    def leave_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        if self._counts_steps:
            # The helper returns True, so it can stand as a condition.
            node.ifs.insert(0, _call("step", node.target))
        return node

    def leave_For(self, node: ast.For | ast.AsyncFor | ast.While) -> ast.stmt:
        if self._counts_steps:
            node.body.insert(0, _statement("step", node))
        return node

    leave_AsyncFor = leave_While = leave_For

    def visit_If(self, node: ast.If) -> ast.If:
        """Turn the test `a < b` into `infection_if(probe)("Lt", a, b)`."""
        is_probed = self._is_probed(node) and may_be_clamp(node)
        self.visit_children(node)
        test = node.test
        if is_probed and isinstance(test, ast.Compare):
            position = start_of(test)
            operator = ast.Constant(type(test.ops[0]).__name__, **position)
            compare = _call("infection_if", test, infection_probe(self._shown, node))
            operands = [test.left, test.comparators[0]]
            node.test = ast.Call(compare, [operator, *operands], [], **position)
        return node

    def visit_Call(self, node: ast.Call) -> ast.Call:
        """Turn a call such as `min(a, b)` into `infection_call(probe)(min, a, b)`."""
        is_probed = self._is_probed(node) and has_infection_probe(node)
        first = node.args[0] if node.args else None
        if isinstance(first, ast.GeneratorExp) and getattr(node.func, "id", "") in _CONSUMERS:
            # Its items go no further than this call, so tracing each would only cost time.
            self.visit_children(first)
            self.visit_children(node, skip="args")
            node.args[1:] = [self.visit(argument) for argument in node.args[1:]]
        else:
            self.visit_children(node)
        if self._traces_calls and called_name(node) in _SORTS:
            for keyword in node.keywords:
                if keyword.arg == "key":
                    keyword.value = _call("sort_key", keyword.value, keyword.value)
        if is_probed:
            node.args.insert(0, node.func)
            node.func = _call("infection_call", node, infection_probe(self._shown, node))
        return node


def _call(helper: str, near: ast.AST, *arguments: Argument) -> ast.Call:
    return helper_call(helper, start_of(near), *arguments)


def _statement(helper: str, near: ast.AST, *arguments: Argument) -> ast.stmt:
    return ast.Expr(_call(helper, near, *arguments), **start_of(near))


def _trace_caches(function: Function, name: str) -> None:
    """Wrap the function's caching decorators, which return results without running it."""
    for index, decorator in enumerate(function.decorator_list):
        if called_name(decorator) in ("cache", "lru_cache"):
            function.decorator_list[index] = _call("cached", decorator, name, decorator)


def _changeable_parameters(function: Function, *, has_receiver: bool) -> list[ast.arg]:
    """Return the parameters whose values may be changed, written to, or be paths."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [
        *zip(reversed(positional), reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    # A default such as `memo={}` is the function's own state.
    own = [name for name, default in defaults if isinstance(default, ast.List | ast.Dict | ast.Set)]
    return [
        parameter
        for parameter in parameters_of(arguments, has_receiver=has_receiver)
        if parameter not in own and getattr(parameter.annotation, "id", "") not in _NUMBERS
    ]
