"""Tells an operator about the place where it matched."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import libcst as cst

from mregtest._definition import Definition
from mregtest.mutants.discovery.definitions import Definitions
from mregtest.mutants.discovery.file_names import Names
from mregtest.mutants.discovery.positions import Positions
from mregtest.mutants.discovery.project_names import Project
from mregtest.mutants.discovery.syntax_tree import SyntaxTree

_ASSIGNABLE = (cst.Name, cst.Attribute, cst.Subscript, cst.Tuple, cst.List)


class FileSite:
    """The `mregtest.Site` of one file, which documents the public methods.

    One instance serves the whole file, and `node` is set to each match in turn.
    """

    def __init__(self, tree: SyntaxTree, project: Project, *, is_example: bool = False) -> None:
        self.tree = tree
        self.names = Names(tree)
        self.positions = Positions(tree)
        self.node: cst.CSTNode = tree.module
        self._project = project
        self._definitions = Definitions(project, tree, self.names, self.positions)
        self._is_example = is_example  # Examples leave out their imports.
        self._added: dict[str, str] = {}
        self._running: dict[type, list[cst.CSTNode]] = {}

    @property
    def path(self) -> str:
        return self.tree.source.path

    @property
    def root(self) -> Path:
        return self._project.root

    @cached_property
    def metadata(self) -> cst.MetadataWrapper:
        """The file for libcst's metadata matchers. It works a provider out when first asked."""
        providers = (cst.metadata.FullyQualifiedNameProvider, cst.metadata.FilePathProvider)
        module = self._definitions.module
        file = str(module.path)
        cache: dict[Any, object] = {
            provider: provider.gen_cache(module.import_root, [file])[file] for provider in providers
        }
        return cst.MetadataWrapper(self.tree.module, unsafe_skip_copy=True, cache=cache)

    @property
    def function(self) -> str:
        return self.tree.function(self.node)

    def running(self, kind: type[cst.CSTNode]) -> list[cst.CSTNode]:
        """Return the nodes of one class that are evaluated, unlike annotations and targets."""
        if kind not in self._running:
            inactive = self.tree.inactive
            nodes = [node for node in self.tree.by_kind[kind] if id(node) not in inactive]
            if kind in _ASSIGNABLE:
                nodes = [node for node in nodes if self.names.role(node) == "read"]
            self._running[kind] = nodes
        return self._running[kind]

    def resolve(self, node: cst.CSTNode) -> str | None:
        return self._definitions.resolve(node)

    def definition(self, node: cst.CSTNode) -> Definition | None:
        return self._definitions.find(node)

    def code(self, node: cst.CSTNode) -> str:
        return node.value if type(node) is cst.Name else self.tree.module.code_for_node(node)

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self.tree.parent(node)

    def walk(self, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
        return self.tree.walk(node)

    def bindings(self, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
        return self.names.variable(node).bindings

    def reads(self, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
        return self.names.reads(node)

    def use(self, name: str) -> str:
        """Return code that means `name` here, through an existing import or a new one."""
        module, _, attribute = name.partition(":") if ":" in name else name.rpartition(".")
        if not module:
            module, attribute = attribute, ""
        wanted = f"{module}.{attribute}".rstrip(".")
        if module == "builtins" and self._is_free(attribute.partition(".")[0]):
            return attribute
        if existing := self._through_existing_import(module, wanted):
            return existing
        if self._is_example and self._is_free(module.partition(".")[0]):
            return wanted
        # The underscore keeps the name from spreading through `import *`.
        alias = "_" + module.replace(".", "_").lstrip("_")
        while alias in self.names.spelled:
            alias += "_"
        self._added[alias] = f"import {module} as {alias}"
        return alias + wanted.removeprefix(module)

    def imports_for(self, code: str) -> tuple[str, ...]:
        """Return the import statements, of those that `use` made up, that `code` needs."""
        needed = (alias for alias in sorted(self._added) if re.search(rf"\b{alias}\b", code))
        return tuple(self._added[alias] for alias in needed)

    def _is_free(self, name: str) -> bool:
        """Return True if the file binds no variable of this name that is visible here."""
        return not self.names.lookup(name, self.node).bindings

    def _through_existing_import(self, module: str, wanted: str) -> str | None:
        """Return code for `wanted` that uses an import of the file, if one fits."""
        for bound, meaning in self.names.imports.values():
            # Importing a package need not import its submodules, though `os` brings `os.path`.
            reaches = len(meaning) >= len(module) or module == "os.path"
            if reaches and f"{wanted}.".startswith(f"{meaning}.") and self._has_run(bound):
                return bound.value + wanted.removeprefix(meaning)
        return None

    def _has_run(self, bound: cst.Name) -> bool:
        """Return True if this import comes earlier, always runs, and is the name's only meaning."""
        bindings, imports = self.names.lookup(bound.value, self.node).bindings, self.names.imports
        meanings = {imports[id(other)][1] if id(other) in imports else None for other in bindings}
        if bound not in bindings or len(meanings) > 1:
            return False
        line, here = self.tree.outermost(bound), self.tree.outermost(self.node)
        is_earlier = self.positions.span(line).line < self.positions.span(here).line
        return isinstance(line, cst.SimpleStatementLine) and is_earlier
