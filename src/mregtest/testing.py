"""Checks for the authors of plugins."""

from __future__ import annotations

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from mregtest._operator import Operator
from mregtest.discovery.catalogue import Catalogue, CatalogueEntry, operators_of
from mregtest.discovery.mutants import find_mutants
from mregtest.discovery.pragmas import Pragmas
from mregtest.discovery.project import Project
from mregtest.discovery.site import FileSite
from mregtest.discovery.source import SourceText
from mregtest.discovery.tree import SyntaxTree
from mregtest.model.mutant import splice
from mregtest.project.plugins import Plugins

__all__ = ["check_examples"]

_FILE_HEADING = re.compile(r"^# file: (.+?)\s*\n", re.MULTILINE)


def check_examples(plugin: Operator | ModuleType | str | os.PathLike[str]) -> None:
    """Assert that each example gives exactly the mutants that it promises.

    `plugin` is one operator, a module, or what `--plugin` takes. In an example, a line such as
    `# file: shop/prices.py` starts a further file of its project.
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


def _mutants(operator: Operator, example: str) -> list[str]:
    """Return the source of each mutant that an operator makes of an example's first file."""
    code, *others = _FILE_HEADING.split(example)
    with TemporaryDirectory() as folder:
        for name, text in zip(others[::2], others[1::2], strict=True):
            file = Path(folder, name)
            if not file.resolve().is_relative_to(Path(folder).resolve()):
                raise AssertionError(f"the example's file {name} must lie inside its project.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        tree = SyntaxTree(SourceText("example.py", code.encode()))
        site = FileSite(tree, Project(Path(folder)), is_example=True)
        entry = CatalogueEntry(operator, operator.mutate.__module__, is_built_in=False)
        mutants = find_mutants(site, [entry], Pragmas(tree), "", [])
    made = (splice(code, one.span, one.replacement, one.other_edits) for one in mutants)
    # A statement that is removed leaves its indentation, so that no line number moves.
    return [re.sub(r"(?m)^[ \t]+\n", "", text + "\n").strip() for text in made]
