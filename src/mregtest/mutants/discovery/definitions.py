"""Finds the definition that a node of one file stands for, and describes it to operators."""

import ast
from collections.abc import Iterator
from functools import cached_property

import libcst as cst

from mregtest._definition import Parameter, ParameterKind
from mregtest.mutants.discovery.file_names import Names
from mregtest.mutants.discovery.modules import Function, Module, dotted_name
from mregtest.mutants.discovery.positions import Positions
from mregtest.mutants.discovery.project_names import Project, Symbol
from mregtest.mutants.discovery.syntax_tree import SyntaxTree
from mregtest.project.files import shown_path

_RECORD_DECORATORS = {"dataclass", "define", "frozen", "mutable"}
_RECORD_BASES = {"NamedTuple", "BaseModel"}
# These bases take no part in what a constructor accepts.
_INERT_BASES = {"object", "Generic", "ABC", "Protocol", *_RECORD_BASES}


def _last_name(node: ast.expr) -> str:
    return dotted_name(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]


def _text(node: ast.expr | None) -> str | None:
    return None if node is None else ast.unparse(node)


class ProjectDefinition:
    """The `mregtest.Definition` of one symbol, which documents the public members."""

    def __init__(self, project: Project, symbol: Symbol, *, is_bound: bool = False) -> None:
        assert symbol.module and symbol.statement
        self.name, self.node = symbol.name, symbol.statement
        self._project, self._symbol, self._module = project, symbol, symbol.module
        self._is_bound = is_bound  # It was reached through an instance, which fills `self`.

    @property
    def path(self) -> str:
        return shown_path(self._module.path, self._project.root)

    def resolve(self, expression: ast.expr | None) -> str | None:
        found = self._project.evaluate(self._module, expression)
        return found.name if found else None

    def member(self, name: str) -> "ProjectDefinition | None":
        found = self._project.attributes(self._symbol, [name])
        return ProjectDefinition(self._project, found, is_bound=True) if found else None

    @cached_property
    def parameters(self) -> tuple[Parameter, ...] | None:
        if isinstance(self.node, Function):
            decorators = set(map(_last_name, self.node.decorator_list))
            is_filled = "classmethod" in decorators or (
                self._is_bound and self._symbol.is_method and "staticmethod" not in decorators
            )
            return tuple(self._declared(self.node.args))[is_filled:]
        if not isinstance(self.node, ast.ClassDef):
            return None
        classes = list(self._project.lineage(self._symbol))
        for owner in classes:
            if not isinstance(owner.statement, ast.ClassDef):
                if owner.name.rpartition(".")[2] not in _INERT_BASES:
                    return None
            elif constructor := self._project.member(iter([owner]), "__init__"):
                return ProjectDefinition(self._project, constructor, is_bound=True).parameters
            elif _is_record(owner.statement):
                return self._fields(classes)
        return ()

    def _declared(self, arguments: ast.arguments) -> Iterator[Parameter]:
        by_position = [*arguments.posonlyargs, *arguments.args]
        defaults = dict(zip(reversed(by_position), reversed(arguments.defaults), strict=False))
        keyword_defaults = dict(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
        groups: dict[ParameterKind, list[ast.arg]] = {
            "positional-only": arguments.posonlyargs,
            "positional": arguments.args,
            "*": [arguments.vararg] if arguments.vararg else [],
            "keyword-only": arguments.kwonlyargs,
            "**": [arguments.kwarg] if arguments.kwarg else [],
        }
        for kind, group in groups.items():
            for one in group:
                default = defaults.get(one) or keyword_defaults.get(one)
                yield Parameter(one.arg, kind, _text(default), _text(one.annotation), self)

    def _fields(self, classes: list[Symbol]) -> tuple[Parameter, ...]:
        """Return the fields of a dataclass or the like, those of its bases first."""
        fields = {}
        for owner in reversed(classes):
            for statement in getattr(owner.statement, "body", ()):
                match statement:
                    case ast.AnnAssign(ast.Name(name), annotation, value):
                        declared, default = ast.unparse(annotation), _field_default(value)
                        if "ClassVar" not in declared:
                            holder = ProjectDefinition(self._project, owner)
                            fields[name] = Parameter(name, "positional", default, declared, holder)
        return tuple(fields.values())


def _is_record(node: ast.ClassDef) -> bool:
    """Return True for a class whose constructor is made from its fields."""
    is_decorated = not _RECORD_DECORATORS.isdisjoint(map(_last_name, node.decorator_list))
    return is_decorated or not _RECORD_BASES.isdisjoint(map(_last_name, node.bases))


def _field_default(value: ast.expr | None) -> str | None:
    if not isinstance(value, ast.Call) or _last_name(value).lower() != "field":
        return _text(value)
    given = {keyword.arg: keyword.value for keyword in value.keywords}
    if factory := given.get("default_factory") or given.get("factory"):
        return ast.unparse(ast.Call(factory, [], []))
    return _text(given.get("default") or next(iter(value.args), None))


class Definitions:
    """Finds the symbols that the names of one file stand for."""

    def __init__(
        self, project: Project, tree: SyntaxTree, names: Names, positions: Positions
    ) -> None:
        self._project, self._tree, self._names, self._positions = project, tree, names, positions
        self._imported: dict[str, Symbol] = {}
        self._meanings: dict[str, str] = {}
        self._found: dict[int, ProjectDefinition | None] = {}
        self._described: dict[tuple[Symbol, bool], ProjectDefinition] = {}

    @cached_property
    def module(self) -> Module:
        path = self._project.root / self._tree.source.path
        return self._project.module(path, self._tree.statements)

    def resolve(self, node: cst.CSTNode) -> str | None:
        """Return a dotted name as imported, or that of the library name which it re-exports."""
        dotted = self._names.resolve(node)
        if dotted is None or dotted.startswith("builtins."):
            return dotted
        if dotted not in self._meanings:
            symbol = self._import(dotted)
            self._meanings[dotted] = self.module.absolute(dotted) if symbol.module else symbol.name
        return self._meanings[dotted]

    def find(self, node: cst.CSTNode) -> ProjectDefinition | None:
        if id(node) not in self._found:
            is_built_in = (self._names.resolve(node) or "").startswith("builtins.")
            self._found[id(node)] = None if is_built_in else self._find(node)
        return self._found[id(node)]

    def _find(self, node: cst.CSTNode) -> ProjectDefinition | None:
        symbol, is_bound = self._symbol(node), False
        if symbol is None and type(node) is cst.Attribute:
            classes = self._classes_of(node.value)
            symbol, is_bound = self._project.member(classes, node.attr.value), True
        if symbol is None or symbol.statement is None:
            return None
        if (symbol, is_bound) not in self._described:
            described = ProjectDefinition(self._project, symbol, is_bound=is_bound)
            self._described[symbol, is_bound] = described
        return self._described[symbol, is_bound]

    def _import(self, dotted: str) -> Symbol:
        if dotted not in self._imported:
            self._imported[dotted] = self._project.imported(self.module, dotted)
        return self._imported[dotted]

    def _symbol(self, node: cst.CSTNode) -> Symbol | None:
        """Return what a name stands for, or an attribute of a module or class."""
        if type(node) is cst.Attribute:
            if dotted := self._names.resolve(node):
                return self._import(dotted)
            return self._project.attributes(self._symbol(node.value), [node.attr.value])
        if type(node) is not cst.Name:
            return None
        bindings = self._names.variable(node).bindings
        is_global = not bindings or self._names.scopes(bindings[-1])[0] is self._tree.module
        if is_global and (found := self._project.evaluate(self.module, ast.Name(node.value))):
            return found
        if dotted := self._names.resolve(node):
            return self._import(dotted)
        return self._defined_by(self._tree.parent(bindings[-1]))

    def _defined_by(self, statement: cst.CSTNode | None) -> Symbol | None:
        """Return the symbol of a `def` or `class` of this file."""
        if not isinstance(statement, cst.FunctionDef | cst.ClassDef):
            return None
        name = f"{self.module.name}.{self._tree.function(statement.name)}"
        return Symbol(name, self.module, self._positions.statement(statement))

    def _classes_of(self, instance: cst.BaseExpression) -> Iterator[Symbol]:
        """Yield the classes in which the attributes of an object are looked up, if it is known."""
        match instance:
            case cst.Name("self" | "cls"):
                yield from self._enclosing_classes(instance)
            case cst.Call(cst.Name("super")):
                yield from list(self._enclosing_classes(instance))[1:]
            case cst.Call(maker):
                yield from self._lineage(maker)
            case _:
                for binding in self._names.variable(instance).bindings[:1]:
                    yield from self._lineage(self._declared_class(binding))

    def _enclosing_classes(self, node: cst.CSTNode) -> Iterator[Symbol]:
        owners = (parent for _, parent in self._tree.lineage(node) if type(parent) is cst.ClassDef)
        if symbol := self._defined_by(next(owners, None)):
            yield from self._project.lineage(symbol)

    def _lineage(self, name: cst.CSTNode | None) -> Iterator[Symbol]:
        if name is not None and (symbol := self._symbol(name)):
            yield from self._project.lineage(symbol)

    def _declared_class(self, binding: cst.CSTNode) -> cst.CSTNode | None:
        """Return the class that a variable is annotated with, or that is called for its value."""
        parent = self._tree.parent(binding)
        if isinstance(parent, cst.Param | cst.AnnAssign) and parent.annotation:
            return parent.annotation.annotation
        statement = self._tree.parent(parent) if type(parent) is cst.AssignTarget else None
        match statement:
            case cst.Assign(value=cst.Call(maker)):
                return maker
            case cst.Assign(value=cst.Name() as given) if type(binding) is cst.Attribute:
                bindings = self._names.variable(given).bindings
                return self._declared_class(bindings[0]) if bindings else None
        return None
