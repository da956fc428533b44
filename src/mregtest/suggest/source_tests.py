"""Finds the source of an existing test, from which new ones are derived."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from os.path import realpath
from pathlib import Path

from mregtest.explain.patches import SourceFile
from mregtest.interpreter.rewriter import Function
from mregtest.suggest.statements import bound_in, names_in

_SETUP_METHODS = ("setUp", "setup_method")


@dataclass(frozen=True, eq=False)
class TestModule:
    """A file of tests."""

    file: SourceFile
    tree: ast.Module

    @cached_property
    def lines(self) -> list[str]:
        return self.file.text.split("\n")

    @cached_property
    def assigned(self) -> dict[str, ast.expr]:
        """The value of each name that the module assigns."""
        assignments = (node for node in self.tree.body if isinstance(node, ast.Assign))
        return {
            target.id: node.value
            for node in assignments
            for target in node.targets
            if isinstance(target, ast.Name)
        }

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        return [node for node in self.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]

    def name_for(self, module: str) -> str | None:
        """Return the name by which this file knows a module, if it imports that itself."""
        for node in self.imports:
            for one in node.names:
                if ".".join(filter(None, [getattr(node, "module", None), one.name])) == module:
                    return one.asname or one.name
        return None


@dataclass(frozen=True, eq=False)
class Origin:
    """An existing test function, and where a new test goes beside it."""

    module: TestModule
    parent: str  # The node id of its class or file.
    node: Function
    end: int  # The line after which a new test goes.
    scopes: tuple[ast.AST, ...]  # Where its fixtures are looked for: its classes, then its file.

    @property
    def decorators(self) -> list[str]:
        """Those that a derived test keeps. Its parameters become assignments."""
        return [ast.unparse(one) for one in self.node.decorator_list if not _parametrizes(one)]

    @cached_property
    def fixtures(self) -> list[str]:
        """The arguments of the function that no `parametrize` fills, `self` among them."""
        filled = set().union(
            *(bound_in(ast.parse(statement)) for statement in self.parameters(0) or ())
        )
        return [one.arg for one in self.node.args.args if one.arg not in filled]

    @cached_property
    def names(self) -> set[str]:
        return names_in(self.node)

    @cached_property
    def setup(self) -> list[str]:
        """The statements of its `setUp` method, and of its fixtures that need nothing else."""
        statements = []
        for name in (*_SETUP_METHODS, *self.fixtures):
            node = next(filter(None, (_child(scope, name) for scope in self.scopes)), None)
            if isinstance(node, ast.FunctionDef) and _is_plain_setup(node):
                statements += _setup_statements(node)
        return statements

    def parameters(self, case: int) -> list[str] | None:
        """Return the assignments that give one case its parameters, or None if code makes them."""
        statements = []
        # The topmost decorator's values change most often from case to case.
        for call in filter(_parametrizes, self.node.decorator_list):
            match call:
                case ast.Call(args=[names, listed], keywords=options):
                    listed = self.module.assigned.get(getattr(listed, "id", ""), listed)
                case _:
                    return None
            cases = getattr(listed, "elts", ())
            if not cases or any(option.arg != "ids" for option in options):
                return None
            case, index = divmod(case, len(cases))
            if not (assignments := [*_assignments(names, cases[index])]):
                return None
            statements += assignments
        return statements


def _is_plain_setup(node: ast.FunctionDef) -> bool:
    """Return True for a `setUp` method, and for a fixture with no options and no arguments."""
    decorators = [ast.unparse(one).removesuffix("()") for one in node.decorator_list]
    is_fixture = decorators in (["fixture"], ["pytest.fixture"])
    needs_nothing = all(one.arg == "self" for one in node.args.args)
    return node.name in _SETUP_METHODS or (is_fixture and needs_nothing)


def _setup_statements(node: ast.FunctionDef) -> list[str]:
    """Return a function's statements, with a variable of its name for what it gives."""
    statements = []
    for child in node.body:
        match child:
            case ast.Return(ast.expr() as value):
                statements.append(f"{node.name} = {ast.unparse(value)}")
            case ast.Global() | ast.Expr(ast.Constant()):
                pass
            case _ if any(isinstance(one, ast.Return | ast.Yield) for one in ast.walk(child)):
                return []  # It has a teardown, or more than one result.
            case _:
                statements.append(ast.unparse(child))
    return [statement for statement in statements if statement != f"{node.name} = {node.name}"]


def _parametrizes(decorator: ast.expr) -> bool:
    return isinstance(decorator, ast.Call) and ast.unparse(decorator.func).endswith("parametrize")


def _assignments(written: ast.expr, case: ast.expr) -> Iterator[str]:
    parts = [getattr(one, "value", None) for one in getattr(written, "elts", [written])]
    if isinstance(case, ast.Starred) or not all(isinstance(part, str) for part in parts):
        return
    names = ",".join(map(str, parts)).replace(",", " ").split()
    if isinstance(case, ast.Call) and ast.unparse(case.func).endswith("param"):
        values = case.args
    else:
        is_bare = len(names) == 1 and isinstance(written, ast.Constant)
        values = [case] if is_bare else getattr(case, "elts", [])
    if len(values) == len(names):
        yield from (f"{name} = {ast.unparse(one)}" for name, one in zip(names, values, strict=True))


class Origins:
    """Reads the project's tests by their ids."""

    def __init__(self, root: Path, at_start: Callable[[str], Path]) -> None:
        self._root = root
        self._at_start = at_start
        self._modules: dict[str, TestModule | None] = {}
        self._origins: dict[str, Origin | None] = {}

    def of(self, test: str) -> Origin | None:
        """Return the function of a test. A doctest has none, nor has one that code makes."""
        name = test.partition("[")[0]
        if name not in self._origins:
            self._origins[name] = self._find(name)
        return self._origins[name]

    def _find(self, test: str) -> Origin | None:
        parent, _, name = test.rpartition("::")
        path, *classes = parent.split("::")
        if not path.endswith(".py") or not (module := self._module(path)):
            return None
        scope: ast.AST | None = module.tree
        for part in classes:
            scope = _child(scope, part)
        node = own = _child(scope, name)
        bases = [_child(module.tree, ast.unparse(base)) for base in getattr(scope, "bases", ())]
        if own is None:
            node = next(filter(None, (_child(base, name) for base in bases)), None)
        if not isinstance(node, Function) or not (end := getattr(own or scope, "end_lineno", 0)):
            return None
        # A comment that is indented like the function's body belongs to that.
        comment = re.compile(rf"[ \t]{{{node.col_offset + 1},}}#")
        end += len([*takewhile(comment.match, module.lines[end:])])
        return Origin(module, parent, node, end, (*filter(None, (scope, *bases, module.tree)),))

    def _module(self, path: str) -> TestModule | None:
        if path not in self._modules:
            file = SourceFile.read(realpath(self._root / path), self._at_start)
            try:
                self._modules[path] = TestModule(file, ast.parse(file.text)) if file else None
            except SyntaxError:  # An import hook may give it another syntax.
                self._modules[path] = None
        return self._modules[path]


def _child(scope: ast.AST | None, name: str) -> ast.AST | None:
    body = reversed(getattr(scope, "body", ()))
    return next((node for node in body if getattr(node, "name", None) == name), None)
