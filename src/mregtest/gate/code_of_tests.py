"""Finds the code that one test rests on, apart from the code under audit."""

import ast
import re
from collections.abc import Container, Iterator
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from mregtest.interpreter.rewriter import Function
from mregtest.mutants.source_map import end_of, start_of

_WORD = re.compile(r"\w+")
# pytest and unittest use these though no test names them.
_IMPLICIT = re.compile(r"(?i:set_?up|tear_?down)|pytest|__")


class _Definition(NamedTuple):
    """One statement of a module or class. With no names, it bears on every test."""

    names: frozenset[str]
    lines: list[str]
    modules: tuple[str, ...] = ()  # Those that it may import.


def code_of_test(root: Path, name: str, audited: Container[Path]) -> list[str]:
    """Return the lines of a test or scenario, and of the fixtures and helpers that it names."""
    written, _, rest = name.partition(":")
    path = root / written
    if not path.is_file():
        return []
    if path.suffix != ".py":
        return path.read_text(encoding="utf-8", errors="replace").splitlines()
    folders = [folder for folder in path.parents if folder.is_relative_to(root)]
    files = [path, *(folder / "conftest.py" for folder in folders)]
    words, taken = set(_WORD.findall(rest.partition("[")[0])), set[tuple[Path, int]]()
    while more := [
        (file, position, one)
        for file in files
        for position, one in enumerate(_definitions(file))
        if (file, position) not in taken and (not one.names or one.names & words)
    ]:
        for file, position, one in more:
            taken.add((file, position))
            words.update(_WORD.findall("\n".join(one.lines)))
            imported = (
                base / f"{module.replace('.', '/')}{ending}.py"
                for module in one.modules
                for base in (file.parent, *folders)
                for ending in ("", "/__init__")
            )
            files += [
                new for new in imported if new not in files and new not in audited and new.is_file()
            ]
    return [line for file, position in sorted(taken) for line in _definitions(file)[position].lines]


@cache
def _definitions(file: Path) -> list[_Definition]:
    try:
        source = decode_source(file.read_bytes())
        return list(_definitions_in(ast.parse(source).body, source.split("\n")))
    except (OSError, SyntaxError, ValueError):  # pytest says what cannot be loaded.
        return []


def _definitions_in(body: list[ast.stmt], source: list[str]) -> Iterator[_Definition]:
    for node in body:
        lines = source[start_of(node)[0] - 1 : end_of(node)[0]]
        if isinstance(node, ast.ClassDef):
            yield _Definition(frozenset([node.name]), source[start_of(node)[0] - 1 : node.lineno])
            yield from _definitions_in(node.body, source)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None) or ""
            for alias in node.names:
                bound = {(alias.asname or alias.name).partition(".")[0]} - {"*"}
                modules = module, f"{module}.{alias.name}".lstrip(".")
                yield _Definition(
                    frozenset(bound), [f"{module} {alias.name}"], (*filter(None, modules),)
                )
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            names = _bound_names(node)
            is_autouse = "autouse" in "".join(source[start_of(node)[0] - 1 : node.lineno])
            is_implicit = is_autouse or any(map(_IMPLICIT.match, names))
            yield _Definition(frozenset(() if is_implicit else names), lines)


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, Function):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else []
    return [one.id for target in targets for one in ast.walk(target) if isinstance(one, ast.Name)]
