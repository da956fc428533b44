"""Works out what the names of one file stand for, each when it is first asked about."""

import builtins
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import libcst as cst

from mregtest.mutants.discovery.syntax_tree import SyntaxTree

# What an occurrence of a name does. A label is no variable, such as `b` in `a.b` or in `f(b=1)`.
Role = Literal["read", "bind", "label"]

_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_SCOPING = {cst.FunctionDef, cst.Lambda, cst.ClassDef, cst.CompFor, *_COMPREHENSIONS}
_BINDING_FIELDS: dict[type, str] = {
    **dict.fromkeys((cst.AssignTarget, cst.AnnAssign, cst.AugAssign, cst.NamedExpr), "target"),
    **dict.fromkeys((cst.For, cst.CompFor, cst.Del), "target"),
    **dict.fromkeys((cst.Param, cst.FunctionDef, cst.ClassDef, cst.AsName), "name"),
    **dict.fromkeys((cst.MatchAs, cst.MatchStar, cst.TypeAlias, cst.TypeVar), "name"),
    cst.MatchMapping: "rest",
}
_LABEL_FIELDS: dict[type, str] = {
    cst.Attribute: "attr",
    cst.Arg: "keyword",
    cst.MatchKeywordElement: "key",
    cst.NameItem: "name",
}


@dataclass
class Variable:
    """The nodes that assign one variable, and those that read it."""

    bindings: list[cst.CSTNode] = field(default_factory=list)
    reads: list[cst.CSTNode] = field(default_factory=list)


def _dotted(node: cst.CSTNode | None) -> str:
    """Return the text of a name or an attribute chain, such as `os.path`."""
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


class Names:
    """The scopes, variables and imports of one file."""

    def __init__(self, tree: SyntaxTree) -> None:
        self._tree = tree
        self._variables: dict[str, dict[int, Variable]] = {}
        self._members: dict[tuple[int, str], Variable] = {}
        self._with_reads: set[str] = set()
        self._resolved: dict[int, str | None] = {}

    @cached_property
    def spelled(self) -> dict[str, list[cst.Name]]:
        """Every `Name` node of the file, by its text."""
        found = defaultdict(list)
        for node in self._tree.by_kind.get(cst.Name, ()):
            assert type(node) is cst.Name
            found[node.value].append(node)
        return dict(found)

    @cached_property
    def _roles(self) -> dict[int, Role]:
        """The role of each node that is not a read, by the node's id."""
        roles: dict[int, Role] = {}
        by_kind = self._tree.by_kind
        for kind, name in _LABEL_FIELDS.items():
            roles.update((id(getattr(node, name)), "label") for node in by_kind.get(kind, ()))
        for kind, name in _BINDING_FIELDS.items():
            targets = [getattr(node, name) for node in by_kind.get(kind, ())]
            for target in targets:
                roles[id(target)] = "bind"
                if type(target) in (cst.Tuple, cst.List):
                    targets += [element.value for element in target.elements]
        for statement in (*by_kind.get(cst.Import, ()), *by_kind.get(cst.ImportFrom, ())):
            roles.update((id(node), "label") for node in self._tree.walk(statement)[1:])
        roles.update(dict.fromkeys(self.imports, "bind"))
        return roles

    @cached_property
    def imports(self) -> dict[int, tuple[cst.Name, str]]:
        """Each name that an import binds, with its dotted meaning, by the id of its node."""
        found = {}
        for alias in self._tree.by_kind.get(cst.ImportAlias, ()):
            assert isinstance(alias, cst.ImportAlias)
            statement, name = self._tree.parent(alias), alias.asname or alias
            bound = name.name
            while isinstance(bound, cst.Attribute):
                bound = bound.value  # type: ignore[assignment]
            assert isinstance(bound, cst.Name)
            meaning = _dotted(alias.name if alias.asname else bound)
            if isinstance(statement, cst.ImportFrom):
                if module := _dotted(statement.module):
                    meaning = f"{module}.{meaning}"
                meaning = "." * len(statement.relative) + meaning
            found[id(bound)] = bound, meaning
        return found

    def role(self, node: cst.CSTNode) -> Role:
        return self._roles.get(id(node), "read")

    def scopes(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """Return the scopes in which a name at this node is looked up, innermost first."""
        found: list[cst.CSTNode] = []
        direct_parent = self._tree.parent(node)
        is_parameter = type(direct_parent) is cst.Param and direct_parent.name is node
        is_walrus = type(direct_parent) is cst.NamedExpr and direct_parent.target is node
        outside = False  # The first iterable of a comprehension is evaluated outside it.
        for child, parent in self._tree.lineage(node):
            if type(parent) not in _SCOPING:
                continue
            if type(parent) is cst.FunctionDef or type(parent) is cst.Lambda:
                if child is parent.body or is_parameter:
                    found.append(parent)
                is_parameter = False
            elif type(parent) is cst.ClassDef:
                if child is parent.body and not found:
                    found.append(parent)
            elif type(parent) is cst.CompFor:
                outside = child is parent.iter
            elif type(parent) in _COMPREHENSIONS:
                if not outside and not is_walrus:
                    found.append(parent)
                outside = False
        return [*found, self._tree.module]

    def lookup(self, name: str, place: cst.CSTNode) -> Variable:
        """Return the variable that `name` means at `place`.

        Its `reads` may not be filled in yet.
        """
        if name not in self._variables:
            self._variables[name] = self._collect(name)
        return _visible(self._variables[name], self.scopes(place))

    def _collect(self, name: str) -> dict[int, Variable]:
        """Return each variable called `name`, with its bindings, by the id of its scope."""
        variables = {id(self._tree.module): Variable()}
        declared_elsewhere = set()  # The scopes that declare the name `global` or `nonlocal`.
        for item in self._tree.by_kind.get(cst.NameItem, ()):
            if type(item) is cst.NameItem and item.name.value == name:
                scope = id(self.scopes(item)[0])
                declared_elsewhere.add(scope)
                if type(self._tree.parent(item)) is cst.Global:
                    variables[scope] = variables[id(self._tree.module)]
        bindings = self._places(name, "bind")
        for _, scopes in bindings:
            if id(scopes[0]) not in declared_elsewhere:
                variables.setdefault(id(scopes[0]), Variable())
        for node, scopes in bindings:
            _visible(variables, scopes).bindings.append(node)
        return variables

    def _places(self, name: str, role: Role) -> list[tuple[cst.Name, list[cst.CSTNode]]]:
        """Return each occurrence of `name` that has this role, with its scopes."""
        nodes = self.spelled.get(name, ())
        return [(node, self.scopes(node)) for node in nodes if self.role(node) == role]

    def reads(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """Return the nodes that read the same variable as `node`."""
        variable = self.variable(node)
        if type(node) is cst.Name and node.value not in self._with_reads:
            self._with_reads.add(node.value)
            for read, scopes in self._places(node.value, "read"):
                _visible(self._variables[node.value], scopes).reads.append(read)
        return variable.reads

    def variable(self, node: cst.CSTNode) -> Variable:
        """Return the variable of a name, `self.x` or `cls.x`, or an empty one for other nodes."""
        if type(node) is cst.Name:
            return self.lookup(node.value, node)
        if type(node) is cst.Attribute and _dotted(node.value) in ("self", "cls"):
            for _, owner in self._tree.lineage(node):
                if type(owner) is cst.ClassDef:
                    return self._member(owner, node.attr.value)
        return Variable()

    def _member(self, owner: cst.ClassDef, name: str) -> Variable:
        """Return an attribute of a class as a variable, from its body and its methods."""
        if (id(owner), name) not in self._members:
            member = self._members[id(owner), name] = Variable()
            for node in self.spelled[name]:
                access = self._tree.parent(node)
                if type(access) is cst.Attribute and _dotted(access.value) in ("self", "cls"):
                    if any(parent is owner for _, parent in self._tree.lineage(access)):
                        if self.role(access) == "bind":
                            member.bindings.append(access)
                        else:
                            member.reads.append(access)
                elif self.role(node) == "bind" and self.scopes(node)[0] is owner:
                    member.bindings.append(node)
        return self._members[id(owner), name]

    def resolve(self, node: cst.CSTNode) -> str | None:
        """Return the dotted name that a node stands for, or None if the file itself defines it."""
        if id(node) not in self._resolved:
            self._resolved[id(node)] = self._meaning(node)
        return self._resolved[id(node)]

    def _meaning(self, node: cst.CSTNode) -> str | None:
        if type(node) is cst.Attribute:
            base = self.resolve(node.value)
            return base and f"{base}.{node.attr.value}"
        if type(node) is not cst.Name:
            return None
        bindings = self.lookup(node.value, node).bindings
        if not bindings:
            return self._unbound(node.value)
        # `except ImportError: numpy = None` leaves the meaning as it is.
        bindings = [bound for bound in bindings if not self._is_set_to_none(bound)]
        if bindings and all(id(bound) in self.imports for bound in bindings):
            return self.imports[id(bindings[-1])][1]
        return None

    def _unbound(self, name: str) -> str:
        """Return the meaning of a name that the file never binds: a builtin or a star import."""
        if hasattr(builtins, name):
            return f"builtins.{name}"
        stars = self._tree.by_kind.get(cst.ImportStar, ())
        statement = self._tree.parent(stars[0]) if len(stars) == 1 else None
        if isinstance(statement, cst.ImportFrom) and not statement.relative:
            return f"{_dotted(statement.module)}.{name}"
        return name

    def _is_set_to_none(self, bound: cst.CSTNode) -> bool:
        """Return True if this binding assigns None."""
        target = self._tree.parent(bound)
        statement = target and self._tree.parent(target)
        return type(statement) is cst.Assign and _dotted(statement.value) == "None"


def _visible(variables: dict[int, Variable], scopes: list[cst.CSTNode]) -> Variable:
    """Return the variable of the innermost scope that has one."""
    return next(variables[id(scope)] for scope in scopes if id(scope) in variables)
