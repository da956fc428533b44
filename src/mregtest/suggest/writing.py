"""Writes drafts as test functions, and puts those into the files of their origins."""

import ast
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mregtest.explain.patches import Edit, Patch
from mregtest.suggest.drafts import Draft
from mregtest.suggest.layout import laid_out
from mregtest.suggest.origins import Origin, TestModule
from mregtest.suggest.statements import bound_in, names_in, opens_block, parsed, target_of, value_of

_INDENT = "    "


def function_text(draft: Draft, name: str, body: Iterable[str]) -> str:
    """Return a function that is like the draft's origin, with these steps."""
    origin, lines, depth = draft.origin, [], 1
    for step in body:
        lines.append(textwrap.indent(step, _INDENT * depth))
        depth += opens_block(step.rpartition("\n")[2])
    decorators = [] if draft.is_direct else origin.decorators
    keyword = "async def" if isinstance(origin.node, ast.AsyncFunctionDef) else "def"
    header = f"{'def' if draft.is_direct else keyword} {name}({', '.join(_fixtures(draft))}):"
    return "\n".join([*(f"@{one}" for one in decorators), header, *lines])


def _fixtures(draft: Draft) -> list[str]:
    """Return the fixtures that the steps name, and those that work without being named."""
    origin = draft.origin
    if draft.is_direct:
        return origin.fixtures[: "::" in origin.parent]
    if any("mark." not in decorator for decorator in origin.decorators):
        return origin.fixtures  # Such a decorator may pass arguments by position.
    used = set().union(*(names_in(parsed(step)) for step in (*draft.steps, draft.checks or "0")))
    return [name for name in origin.fixtures if name in used or name not in origin.names]


def name_of(draft: Draft, taken: set[str]) -> str:
    """Return a name that says what the draft checks, and add it to those that are `taken`."""
    subject = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", draft.subject).lower().strip("_")
    own = draft.origin.node.name
    stem = "_".join(filter(None, ["test" if own[:4] == "test" else own, subject, draft.purpose]))
    names = (stem, *(f"{stem}_{number}" for number in range(2, 999)))
    text = draft.origin.module.file.text
    taken.add(name := next(one for one in names if one not in taken and f" {one}(" not in text))
    return name


def test_text(draft: Draft, name: str, expected: str) -> str:
    """Return the finished test, which asserts that `draft.checks` has the expected value."""
    steps, checks = [*draft.steps], draft.checks
    if target_of(steps[-1]) == checks == "result" and (value := value_of(steps[-1])):
        steps, checks = steps[:-1], f"({ast.unparse(value)})"
    comparison = "is" if expected in ("None", "True", "False") else "=="
    steps.append(ast.unparse(parsed(f"assert {checks} {comparison} {expected}")))
    text = draft.origin.module.file.text
    quote = "'" if text.count("'") > text.count('"') - 3 * text.count('"""') else '"'
    body, margin = [], draft.origin.node.col_offset + len(_INDENT)
    for step in steps:
        body.append(laid_out(step, margin, quote))
        margin += len(_INDENT) * opens_block(step)
    return function_text(draft, name, body)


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
        line = _line_for_imports(module)
        texts[module, line] = "".join(_missing(module, sorted(needed))) + texts[module, line]
    edits = [_insertion(module, line, text) for (module, line), text in texts.items() if text]
    return Patch(frozenset(module.file for module in imports), frozenset(edits))


def _indented(origin: Origin, function: str) -> str:
    line = origin.module.file.text.split("\n")[origin.node.lineno - 1]
    return textwrap.indent(function, line[: origin.node.col_offset])


def _line_for_imports(module: TestModule) -> int:
    """Return the last line of the docstring and the imports with which a module starts."""
    line = 0
    for position, node in enumerate(module.tree.body):
        is_docstring = position == 0 and ast.get_docstring(module.tree) is not None
        if not (is_docstring or node in module.imports):
            break
        line = node.end_lineno or line
    return line


def _missing(module: TestModule, imports: Sequence[str]) -> Iterator[str]:
    dotted = {one.name for node in module.imports for one in node.names}
    bound = set().union(*map(bound_in, module.tree.body))
    for statement in imports:
        name = statement.rpartition(" ")[2]
        yield from [f"{statement}\n"] * (name not in (dotted if "." in name else bound))


def _insertion(module: TestModule, line: int, text: str) -> Edit:
    lines = module.file.text.split("\n")
    offset = min(sum(len(one) + 1 for one in lines[:line]), len(module.file.text))
    return Edit(module.file.path, offset, offset, "\n" * (line == len(lines)) + text)
