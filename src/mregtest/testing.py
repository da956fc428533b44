"""Checks for the authors of plugins."""

from __future__ import annotations

import os
from pathlib import Path
from types import ModuleType

from mregtest._operator import Operator
from mregtest.discovery.catalogue import Catalogue, CatalogueEntry, operators_of
from mregtest.discovery.mutants import find_mutants
from mregtest.discovery.pragmas import Pragmas
from mregtest.discovery.site import FileSite
from mregtest.discovery.source import SourceText
from mregtest.discovery.tree import SyntaxTree
from mregtest.model.mutant import splice
from mregtest.project.plugins import Plugins

__all__ = ["check_examples"]


def check_examples(plugin: Operator | ModuleType | str | os.PathLike[str]) -> None:
    """Assert that each example gives exactly the mutants that it promises.

    `plugin` is one operator, a module, or what `--plugin` takes.
    """
    operators = _operators(plugin)
    problems = [] if operators else [f"{plugin} has no operators."]
    for operator in operators:
        if not any(operator.examples.values()):
            problems.append(f"{operator.name} has no example that gives a mutant.")
        for code, promised in operator.examples.items():
            made = _mutants(operator, code)
            if sorted(made) != sorted(mutant.strip() for mutant in promised):
                problems.append(
                    f"{operator.name} turns {code!r}\n  into {made}\n  not  {list(promised)}"
                )
    if problems:
        raise AssertionError("\n".join(problems))


def _operators(plugin: Operator | ModuleType | str | os.PathLike[str]) -> list[Operator]:
    """Return the operators of anything that `check_examples` accepts."""
    if isinstance(plugin, Operator):
        return [plugin]
    if isinstance(plugin, ModuleType):
        hook = getattr(plugin, "mregtest_operators", None)
        return list(dict.fromkeys([*operators_of(plugin), *((hook and hook()) or ())]))
    plugins = Plugins(Path.cwd(), [os.fspath(plugin)])
    names = {os.fspath(plugin), str(Path.cwd() / plugin)}
    return [entry.operator for entry in Catalogue(plugins).entries.values() if entry.owner in names]


def _mutants(operator: Operator, code: str) -> list[str]:
    """Return the source of each mutant that an operator makes of `code`."""
    tree = SyntaxTree(SourceText("example.py", code.encode()))
    entry = CatalogueEntry(operator, operator.mutate.__module__, is_built_in=False)
    mutants = find_mutants(FileSite(tree, is_example=True), [entry], Pragmas(tree), "", [])
    return [splice(code, mutant.span, mutant.replacement).strip() for mutant in mutants]
