"""Which probes a test must have hit if it runs a changed line."""

import ast
from collections.abc import Sequence

from mregtest.mutants.source_map import SourceMap


def probes_of_changed_lines(source_map: SourceMap, changed: Sequence[range]) -> set[str] | None:
    """Return the probes of the functions that hold the lines. None if an import runs one of them.

    A new import or comment changes nothing until a changed function makes use of it.
    """
    probes = set()
    for number, text in enumerate(source_map.lines, 1):
        code = text.strip()
        if not code or code.startswith("#") or not any(number in lines for lines in changed):
            continue
        around = [one for one in source_map.functions if one.lines[0] <= number <= one.lines[1]]
        if around:
            probes.add(around[0].probe)
            continue
        statements = source_map.statements_around(source_map.position(number, text.index(code)))
        if not statements or not _does_nothing(statements[-1]):
            return None
    return probes


def _does_nothing(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Import | ast.ImportFrom)
