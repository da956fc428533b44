"""The syntax tree of one file, indexed by node class and by parent."""

import ast
import dataclasses
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

import libcst as cst

from mregtest.mutants.discovery.source_text import SourceText

_PUNCTUATION = {
    *("lpar", "rpar", "lbracket", "rbracket", "lbrace", "rbrace", "comma", "semicolon", "dot"),
    *("colon", "first_colon", "second_colon", "equal", "star", "asynchronous", "posonly_ind"),
    *("leading_lines", "lines_after_decorators", "header", "footer", "indent", "relative"),
}
_NEVER_RUN = (cst.Annotation, cst.TypeAlias, cst.TypeParameters, cst.MatchPattern)
_SEQUENCES = (tuple, list)
_TEXT = (cst.SimpleString, cst.ConcatenatedString, cst.Ellipsis)


@cache
def child_fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    """Return the fields of a node class that may hold children, less layout and punctuation."""
    names = (field.name for field in dataclasses.fields(kind))
    return tuple(name for name in names if name not in _PUNCTUATION and "whitespace" not in name)


@cache
def _is_node(kind: type) -> bool:
    return issubclass(kind, cst.CSTNode)  # Cached, since checks against abstract classes are slow.


def _parsed(text: str) -> cst.Module:
    """Parse text that Python has accepted, without the check that libcst makes of each new node."""
    usual = cst.CSTNode.__post_init__
    cst.CSTNode.__post_init__ = lambda self: None  # type: ignore[method-assign]
    try:
        return cst.parse_module(text)
    finally:
        cst.CSTNode.__post_init__ = usual  # type: ignore[method-assign]


class SyntaxTree:
    """One file as both libcst and `ast` parse it.

    It builds its indexes in one walk of its own, because libcst's visitors and metadata each cost
    as much as several parses.
    """

    def __init__(self, source: SourceText) -> None:
        self.source = source
        with warnings.catch_warnings(action="ignore"):
            self.statements = ast.parse(source.text).body
        self.module = _parsed(source.text)
        self.nodes: list[cst.CSTNode] = []
        self.by_kind: dict[type[cst.CSTNode], list[cst.CSTNode]] = defaultdict(list)
        self._parents: dict[int, cst.CSTNode] = {}
        self._extents: dict[int, slice] = {}
        self._index(self.module)

    def _index(self, node: cst.CSTNode) -> None:
        nodes, kind = self.nodes, type(node)
        start = len(nodes)
        nodes.append(node)
        self.by_kind[kind].append(node)
        for name in child_fields(kind):
            value = getattr(node, name)
            if value is None or type(value) is str:
                continue
            for child in value if type(value) in _SEQUENCES else (value,):
                if _is_node(child.__class__):
                    self._parents[id(child)] = node
                    self._index(child)
        self._extents[id(node)] = slice(start, len(nodes))

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._parents.get(id(node))

    def lineage(self, node: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
        """Yield each (child, parent) pair from the node up to the module."""
        parent_of = self._parents.get
        while (parent := parent_of(id(node))) is not None:
            yield node, parent
            node = parent

    def walk(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """Return the node and its descendants, each parent before its children."""
        return self.nodes[self._extents[id(node)]]

    def function(self, node: cst.CSTNode) -> str:
        """Return the dotted name of the function or class that holds a node, or `<module>`."""
        names = [
            parent.name.value
            for _, parent in self.lineage(node)
            if type(parent) is cst.FunctionDef or type(parent) is cst.ClassDef
        ]
        return ".".join(reversed(names)) or "<module>"

    @cached_property
    def inactive(self) -> set[int]:
        """The ids of nodes that do nothing at run time: docstrings, types and patterns."""
        roots: list[cst.CSTNode] = []
        for kind, nodes in self.by_kind.items():
            if issubclass(kind, _NEVER_RUN):
                roots += nodes
            elif kind in (cst.Expr, cst.If, cst.AnnAssign):
                roots += filter(None, map(_inactive_part, nodes))
        return {id(node) for root in roots for node in self.walk(root)}

    def outermost(self, node: cst.CSTNode) -> cst.CSTNode:
        """Return the top-level statement that holds a node."""
        *_, (statement, _) = self.lineage(node)
        return statement

    def first_line(self, statement: ast.stmt) -> int:
        """Return the line on which a statement starts, counting its decorators."""
        decorators = getattr(statement, "decorator_list", None)
        line: int = decorators[0].lineno if decorators else statement.lineno
        while decorators and not self.source.lines[line - 1].lstrip().startswith("@"):
            line -= 1
        return line

    @cached_property
    def import_line(self) -> int:
        """The first line that may take an import: after the docstring and `__future__`."""
        taken = 0
        for index, statement in enumerate(self.statements):
            match statement:
                case ast.Expr(ast.Constant(str())) if index == 0:
                    pass
                case ast.ImportFrom(module="__future__"):
                    pass
                case _ if statement.lineno > taken:
                    return self.first_line(statement)
            taken = statement.end_lineno or statement.lineno
        return taken + 1


def _inactive_part(node: cst.CSTNode) -> cst.CSTNode | None:
    """Return the part of a statement that has no effect at run time, if there is one."""
    match node:
        case cst.Expr(value=value) if type(value) in _TEXT:
            return node
        case cst.If(test=cst.Name("TYPE_CHECKING") | cst.Attribute(attr=cst.Name("TYPE_CHECKING"))):
            return node.body
        case cst.AnnAssign(
            annotation=cst.Annotation(
                cst.Name("TypeAlias") | cst.Attribute(attr=cst.Name("TypeAlias"))
            )
        ):
            return node
    return None
