"""Checks for the authors of plugins."""

from __future__ import annotations

import os
from pathlib import Path
from types import ModuleType

from mregtest._operator import Operator
from mregtest.mutants.discovery.catalogue import Catalogue, operators_of
from mregtest.mutants.discovery.operator_examples import problems_with_examples
from mregtest.project.plugins import Plugins

__all__ = ["check_examples"]


def check_examples(plugin: Operator | ModuleType | str | os.PathLike[str]) -> None:
    """Assert that each example gives exactly the mutants that it promises.

    `plugin` is one operator, a module, or what `--plugin` takes. In an example, a line such as
    `# file: shop/prices.py` starts a further file of its project.
    """
    operators = _operators(plugin)
    problems = [] if operators else [f"{plugin} has no operators."]
    problems += [line for operator in operators for line in problems_with_examples(operator)]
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
