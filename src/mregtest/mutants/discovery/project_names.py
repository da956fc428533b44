"""Follows a dotted name through the project's files to its definition, importing none of them."""

import ast
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from mregtest.mutants.discovery.modules import Binding, Module, bindings_in, dotted_name, parse
from mregtest.mutants.discovery.source_files import content_digest, read_if_present
from mregtest.project.files import shown_path

_T = TypeVar("_T")

# Imports and base classes can form a circle. No real chain of them is this long.
_LONGEST_CHAIN = 40


@dataclass(frozen=True)
class Symbol:
    """What a name stands for: a statement or a module of the project, or a name outside it."""

    name: str
    module: Module | None = None
    statement: ast.stmt | None = None
    is_method: bool = False


class Project:
    """The modules of the project, each read when a name first leads to it.

    `consulted` gathers the files that answers rest on, absent ones too, each with its digest.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.consulted: dict[str, str] = {}
        self._answers: dict[Hashable, tuple[Any, dict[str, str]]] = {}
        self._following: list[Hashable] = []

    def module(self, path: Path, body: list[ast.stmt]) -> Module:
        """Return the module of a file, named after the packages that hold it."""
        folder, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
        while folder != folder.parent and self._is_file(folder / "__init__.py"):
            folder, parts = folder.parent, [folder.name, *parts]
        return Module(path, ".".join(parts), folder, body)

    def imported(self, importer: Module, dotted: str) -> Symbol:
        """Return what a name stands for that `importer` imports. It may start with dots."""
        place = importer.path.parent if dotted.startswith(".") else importer.import_root
        found = self._remembered((place, dotted), lambda: self._import(importer, dotted))
        return found or Symbol(importer.absolute(dotted))

    def evaluate(self, module: Module, expression: ast.expr | None) -> Symbol | None:
        """Return what a name or an attribute chain stands for at the top level of a module."""
        first, *rest = dotted_name(expression).split(".")
        if isinstance(meaning := module.bindings.get(first), str):
            dotted = ".".join([meaning, *rest])
            return self._import(module, dotted) or Symbol(module.absolute(dotted))
        return self.attributes(Symbol(module.name, module), [first, *rest])

    def attributes(self, owner: Symbol | None, names: Sequence[str]) -> Symbol | None:
        """Return what a chain of attributes of a module or class stands for."""
        for name in names:
            if owner is None:
                break
            if owner.module is None:
                owner = Symbol(f"{owner.name}.{name}")
            elif owner.statement is None:
                owner = self._global(owner.module, name)
            else:
                owner = self.member(self.lineage(owner), name)
        return owner

    def lineage(self, symbol: Symbol, depth: int = 0) -> Iterator[Symbol]:
        """Yield a class and its bases, depth first. A base that is unknown has no module."""
        yield symbol
        if symbol.module and isinstance(symbol.statement, ast.ClassDef) and depth < _LONGEST_CHAIN:
            for base in symbol.statement.bases:
                plain = base.value if isinstance(base, ast.Subscript) else base
                found = self.evaluate(symbol.module, plain)
                if found is None or found.statement is symbol.statement:
                    found = Symbol(dotted_name(plain))
                yield from self.lineage(found, depth + 1)

    def member(self, classes: Iterator[Symbol], name: str) -> Symbol | None:
        """Return an attribute from the first of these classes that defines it."""
        for owner in classes:
            if isinstance(owner.statement, ast.ClassDef):
                statement = bindings_in(owner.statement.body).get(name)
                if isinstance(statement, ast.stmt):
                    return Symbol(f"{owner.name}.{name}", owner.module, statement, is_method=True)
        return None

    def _import(self, importer: Module, dotted: str) -> Symbol | None:
        """Follow an import. In `a.b.c` a submodule goes before a name that its package binds."""
        module, rest = self._remembered(
            ("module", importer.path, dotted), lambda: self._longest_module(importer, dotted)
        )
        if module is None:
            return None
        whole = Symbol(module.name, module)
        if rest:
            return self.attributes(whole, rest)
        # A package often binds a function under the name of the submodule that defines it.
        name = dotted.rpartition(".")[2]
        package, left = self._longest_module(importer, dotted.removesuffix(name))
        shadowing = self._global(package, name) if package and not left else None
        return shadowing if shadowing and shadowing.module is module else whole

    def _longest_module(self, importer: Module, dotted: str) -> tuple[Module | None, list[str]]:
        """Return the module that the longest start of a dotted name gives, and the rest."""
        level = len(dotted) - len(dotted.lstrip("."))
        parts = [part for part in dotted.split(".") if part]
        if level:
            folders = list(importer.path.parents[level - 1 : level])
        elif not parts or parts[0] in sys.stdlib_module_names:
            folders = []
        else:
            folders = list(dict.fromkeys([importer.import_root, self.root, self.root / "src"]))
        for folder in folders:
            for length in range(len(parts), -1 if level else 0, -1):
                stem = folder.joinpath(*parts[:length])
                files = [stem / "__init__.py", *([Path(f"{stem}.py")] if length else [])]
                if module := next(filter(None, map(self._read, files)), None):
                    return module, parts[length:]
        return None, []

    def _global(self, module: Module, name: str) -> Symbol | None:
        """Return what a name stands for at the top level of a module."""
        key = module.path, name
        if key in self._following or len(self._following) > _LONGEST_CHAIN:
            return None
        self._following.append(key)
        try:
            if name in module.bindings:
                return self._bound(module, name, module.bindings[name])
            sources = (source for source in self._star_sources(module) if source.exports(name))
            return next(filter(None, (self._global(source, name) for source in sources)), None)
        finally:
            self._following.pop()

    def _bound(self, module: Module, name: str, binding: Binding) -> Symbol | None:
        if isinstance(binding, str):
            return self._import(module, binding) or Symbol(module.absolute(binding))
        aliased = self.evaluate(module, binding.value) if isinstance(binding, ast.Assign) else None
        return aliased or Symbol(f"{module.name}.{name}", module, binding)

    def _star_sources(self, module: Module) -> list[Module]:
        def find() -> list[Module]:
            found = (self._longest_module(module, dotted) for dotted in module.star_imports)
            return [source for source, rest in found if source and not rest]

        return self._remembered(("stars", module.path), find) if module.star_imports else []

    def _is_file(self, path: Path) -> bool:
        return self._bytes(path) is not None

    def _bytes(self, path: Path) -> bytes | None:
        def read() -> bytes | None:
            data = read_if_present(path)
            self.consulted[shown_path(path, self.root)] = content_digest(data)
            return data

        return self._remembered(("bytes", path), read)

    def _read(self, path: Path) -> Module | None:
        def read() -> Module | None:
            data = self._bytes(path)
            return None if data is None else self.module(path, parse(data))

        return self._remembered(path, read)

    def _remembered(self, question: Hashable, work_out: Callable[[], _T]) -> _T:
        """Work an answer out once. Each time it is given, its files count as consulted."""
        if question not in self._answers:
            outer, self.consulted = self.consulted, {}
            try:
                self._answers[question] = work_out(), self.consulted
            finally:
                self.consulted = outer
        answer: _T
        answer, files = self._answers[question]
        self.consulted.update(files)
        return answer
