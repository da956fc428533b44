"""One module of the project, read for the names that it binds.

Only `ast` parses it, which takes a tenth of the time that libcst would.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef
# A statement that defines a name, or the dotted name that an import gives it.
Binding = ast.stmt | str


class Module:
    """A source file. `name` is the dotted name under which `import_root` offers it."""

    def __init__(self, path: Path, name: str, import_root: Path, body: list[ast.stmt]) -> None:
        self.path = path
        self.name = name
        self.import_root = import_root
        self.body = body

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"

    @cached_property
    def bindings(self) -> dict[str, Binding]:
        return bindings_in(self.body)

    @cached_property
    def star_imports(self) -> list[str]:
        """The modules of which it imports every name, the last first since it wins."""
        return [
            _imported_module(statement)
            for statement in reversed(list(_unnested(self.body)))
            if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*"
        ]

    def exports(self, name: str) -> bool:
        """Return True if `import *` would take this name, were the module to bind it."""
        return not name.startswith("_") if self._listed is None else name in self._listed

    @cached_property
    def _listed(self) -> set[object] | None:
        """The names in `__all__`, or None unless one plain list gives them."""
        match self.bindings.get("__all__"):
            case ast.Assign(value=ast.List(names) | ast.Tuple(names)):
                if all(isinstance(name, ast.Constant) for name in names):
                    return set(map(ast.literal_eval, names))
        return None

    def absolute(self, dotted: str) -> str:
        """Return a dotted name with its leading dots written out, if it lies in a package."""
        rest = dotted.lstrip(".")
        level = len(dotted) - len(rest)
        package = self.name.split(".")[: None if self.is_package else -1]
        if not 0 < level <= len(package):
            return dotted
        return ".".join([*package[: len(package) - level + 1], rest])


def parse(data: bytes) -> list[ast.stmt]:
    """Return a file's statements. One that does not parse defines nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def dotted_name(node: ast.expr | None) -> str:
    """Return the text of a name or an attribute chain, or "" for any other expression."""
    if isinstance(node, ast.Attribute):
        return (owner := dotted_name(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def bindings_in(body: list[ast.stmt]) -> dict[str, Binding]:
    """Return the last binding of each name in the body of a module or class."""
    found: dict[str, Binding] = {}
    for statement in _unnested(body):
        match statement:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                found[name] = statement
            case ast.Import(aliases):
                for alias in aliases:
                    package = alias.name.partition(".")[0]
                    found[alias.asname or package] = alias.name if alias.asname else package
            case ast.ImportFrom(module, aliases):
                prefix = _imported_module(statement) + ("." if module else "")
                found.update((alias.asname or alias.name, prefix + alias.name) for alias in aliases)
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                found[name] = statement
            case ast.AugAssign(ast.Name(name)):
                found[name] = statement
    return found


def _unnested(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield statements with `if` and `try` taken apart, so that the usual branch comes last."""
    for statement in body:
        if isinstance(statement, ast.If):
            yield from _unnested([*statement.orelse, *statement.body])
        elif isinstance(statement, ast.Try):
            fallbacks = [step for handler in statement.handlers for step in handler.body]
            yield from _unnested([*fallbacks, *statement.body, *statement.orelse])
        else:
            yield statement


def _imported_module(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")
