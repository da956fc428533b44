"""Compares the examples of an operator with the mutants that it makes of them."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from mregtest._operator import Operator
from mregtest.mutants.discovery.applying import find_mutants
from mregtest.mutants.discovery.catalogue import CatalogueEntry
from mregtest.mutants.discovery.pragmas import Pragmas
from mregtest.mutants.discovery.project_names import Project
from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.discovery.source_text import SourceText
from mregtest.mutants.discovery.syntax_tree import SyntaxTree
from mregtest.mutants.mutant import splice

_FILE_HEADING = re.compile(r"^# file: (.+?)\s*\n", re.MULTILINE)


def problems_with_examples(operator: Operator) -> Iterator[str]:
    if not any(operator.examples.values()):
        yield f"{operator.name} has no example that gives a mutant."
    for code, promised in operator.examples.items():
        if outside := [name for name in _FILE_HEADING.findall(code) if _leaves_its_folder(name)]:
            yield f"the example's file {outside[0]} must lie inside its project."
        elif sorted(made := _mutants(operator, code)) != sorted(map(str.strip, promised)):
            yield f"{operator.name} turns {code!r}\n  into {made}\n  not  {list(promised)}"


def _leaves_its_folder(name: str) -> bool:
    return bool(Path(name).anchor) or ".." in Path(name).parts


def _mutants(operator: Operator, example: str) -> list[str]:
    """Return the source of each mutant that an operator makes of an example's first file."""
    code, *others = _FILE_HEADING.split(example)
    with TemporaryDirectory() as folder:
        for name, text in zip(others[::2], others[1::2], strict=True):
            file = Path(folder, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        tree = SyntaxTree(SourceText("example.py", code.encode()))
        site = FileSite(tree, Project(Path(folder)), is_example=True)
        entry = CatalogueEntry(operator, operator.mutate.__module__, is_built_in=False)
        mutants = find_mutants(site, [entry], Pragmas(tree), "", [])
    made = (splice(code, one.span, one.replacement, one.other_edits) for one in mutants)
    # A statement that is removed leaves its indentation, so that no line number moves.
    return [re.sub(r"(?m)^[ \t]+\n", "", text + "\n").strip() for text in made]
