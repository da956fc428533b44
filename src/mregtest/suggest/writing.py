"""Writes drafts as test functions, and puts those into the files of their origins."""

import ast
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mregtest.explain.patches import Edit, Patch
from mregtest.suggest.drafts import RESULTS, Draft
from mregtest.suggest.formatting import laid_out
from mregtest.suggest.source_tests import Origin, TestModule
from mregtest.suggest.statements import (
    bound_in,
    names_in,
    opens_block,
    parsed,
    target_of,
    value_of,
)

_INDENT = "    "
_WAITING = "for future in futures:\n    future.result()"


def function_text(draft: Draft, name: str, body: Iterable[str]) -> str:
    """Return a function that is like the draft's origin, with these statements."""
    origin, lines, depth = draft.origin, [], 1
    for statement in body:
        lines.append(textwrap.indent(statement, _INDENT * depth))
        depth += opens_block(statement.rpartition("\n")[2])
    decorators = [] if draft.is_direct else origin.decorators
    keyword = "async def" if isinstance(origin.node, ast.AsyncFunctionDef) else "def"
    header = f"{'def' if draft.is_direct else keyword} {name}({', '.join(_fixtures(draft))}):"
    return "\n".join([*(f"@{one}" for one in decorators), header, *lines])


def _fixtures(draft: Draft) -> list[str]:
    """Return the fixtures that the statements name, and those that work without being named."""
    origin = draft.origin
    if not draft.is_direct and any("mark." not in one for one in origin.decorators):
        return origin.fixtures  # Such a decorator may pass arguments by position.
    used = set().union(
        *(names_in(parsed(statement)) for statement in (*draft.statements, draft.checks or "0"))
    )
    if draft.is_direct:
        return [*origin.fixtures[: "::" in origin.parent], *used & {"tmp_path"}]
    used -= set(_made_anew(draft.statements))
    kept = [name for name in origin.fixtures if name in used or name not in origin.names]
    return [*dict.fromkeys([*kept, *used & {"monkeypatch"}])]


def _made_anew(statements: Sequence[str]) -> Iterator[str]:
    """Yield the variables that the statements assign before they read them."""
    read: set[str] = set()
    for statement in statements:
        read |= names_in(value_of(statement) or parsed(statement))
        if (name := target_of(statement)) and name not in read:
            yield name


def name_of(draft: Draft, taken: set[str]) -> str:
    """Return a name that says what the draft checks, and add it to those that are `taken`."""
    subject = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", draft.subject).lower().strip("_")
    own = draft.origin.node.name
    subject = subject or own.removeprefix("test").strip("_")
    purpose = draft.purpose
    if " ".join((*draft.statements, draft.checks)).count(f"{draft.subject}(") < 2:
        purpose = purpose.removeprefix("called_again_")  # Shrinking has left one of the calls.
    stem = "_".join(filter(None, ["test" if own[:4] == "test" else own, subject, purpose]))
    names = (stem, *(f"{stem}_{number}" for number in range(2, 999)))
    text = draft.origin.module.file.text
    taken.add(name := next(one for one in names if one not in taken and f" {one}(" not in text))
    return name


def test_text(draft: Draft, name: str, expected: str) -> str:
    """Return the finished test, which asserts that `draft.checks` has the expected value."""
    statements, checks = [*draft.statements], draft.checks
    if target_of(statements[-1]) == checks and (value := value_of(statements[-1])):
        statements, checks = statements[:-1], f"({ast.unparse(value)})"
    for at, statement in enumerate(statements):
        if (name_given := target_of(statement)) and not _is_read(
            name_given, [*statements[at + 1 :], checks]
        ):
            is_waiting = statement == RESULTS
            statements[at] = (
                _WAITING if is_waiting else ast.unparse(value_of(statement) or parsed(statement))
            )
    comparison = "is" if expected in ("None", "True", "False") else "=="
    statements.append(ast.unparse(parsed(f"assert {checks} {comparison} {expected}")))
    text = draft.origin.module.file.text
    quote = "'" if text.count("'") > text.count('"') - 3 * text.count('"""') else '"'
    body, margin = [], draft.origin.node.col_offset + len(_INDENT)
    for statement in statements:
        body.append(laid_out(statement, margin, quote))
        if statement.startswith(("def ", "async def ", "class ", "@")):
            body.append("")
        if opens_block(statement):
            margin += len(_INDENT)
    return function_text(draft, name, body)


def _is_read(name: str, statements: Sequence[str]) -> bool:
    return any(name in names_in(parsed(statement)) for statement in statements)


def adding(functions: Iterable[tuple[Draft, str]]) -> Patch:
    """Return the patch that adds each function after its origin, with the imports that it needs."""
    texts: dict[tuple[TestModule, int], str] = defaultdict(str)
    imports: dict[TestModule, set[str]] = defaultdict(set)
    for draft, function in functions:
        origin = draft.origin
        gap = "\n" if "::" in origin.parent else "\n\n"
        texts[origin.module, origin.end] += f"{gap}{_indented(origin, function)}\n"
        words = set(re.findall(r"\w+", function))
        imports[origin.module].update(one for one in draft.imports if bound_in(parsed(one)) & words)
    for module, needed in imports.items():
        for statement in _missing(module, sorted(needed, key=lambda one: (one[0], one))):
            line = _line_for_import(module, _is_standard(parsed(statement)))
            texts[module, line] = statement + texts[module, line]
    edits = [_insertion(module, line, text) for (module, line), text in texts.items() if text]
    return Patch(frozenset(module.file for module in imports), frozenset(edits))


def _indented(origin: Origin, function: str) -> str:
    """Return a function at its origin's depth, with the tabs or spaces that its origin has."""
    lines, first = origin.module.lines, origin.node.body[0]
    margin = lines[origin.node.lineno - 1][: origin.node.col_offset]
    inner = lines[first.lineno - 1][len(margin) : first.col_offset]
    unit = inner if inner.isspace() else margin or _INDENT
    own = re.sub(f"(?m)^(?:{_INDENT})+", lambda found: found[0].replace(_INDENT, unit), function)
    return textwrap.indent(own, margin)


def _line_for_import(module: TestModule, is_standard: bool) -> int:
    """Return the line after which an import goes: those of the standard library come first."""
    body = module.tree.body
    line = body[0].lineno - 1 if body[0] in module.imports else 0
    for position, node in enumerate(body):
        if not (node in module.imports or (position == 0 and ast.get_docstring(module.tree))):
            break
        if not is_standard or _is_standard(node):
            line = node.end_lineno or line
    return line


def _is_standard(node: ast.stmt) -> bool:
    names = [getattr(node, "module", None), *(one.name for one in getattr(node, "names", ()))]
    return next(filter(None, names), "os").partition(".")[0] in sys.stdlib_module_names


def _missing(module: TestModule, imports: Sequence[str]) -> Iterator[str]:
    bound = set().union(*map(bound_in, module.tree.body))
    return (f"{one}\n" for one in imports if not bound_in(parsed(one)) <= bound)


def _insertion(module: TestModule, line: int, text: str) -> Edit:
    lines = module.lines
    offset = min(sum(len(one) + 1 for one in lines[:line]), len(module.file.text))
    return Edit(module.file.path, offset, offset, f"\n{text}" if line == len(lines) else text)
