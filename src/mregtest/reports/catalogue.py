"""Formats the operators for `mregtest operators`, and as the page docs/operators.md."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from mregtest.mutants.listings import OperatorPage
from mregtest.reports.text import printable

_INTRODUCTION = """\
# Operators

<!-- Written by `mregtest operators --markdown`. Edit the operators, not this page. -->

`--operators NAME,...` takes operator and pack names. The default is the `determinism` pack and the
operators of your [plugins](plugins.md). `mregtest operators NAME` shows one in the terminal.

Operators see through import aliases and leave shadowed names alone. They skip docstrings,
annotations and `TYPE_CHECKING` blocks. They follow a call to its definition anywhere in the
project, and import none of it. Where a type is not declared they go by names: a `clock`, an `rng`,
a `seed`, a `lock`.

The examples leave out imports. A mutant that needs one adds it under a private name, such as
`import time as _time`. "Axes" are the [axes](axes.md) that a mutant may come to depend on.

## Ignoring mutants

```python
names = sorted(found)  # mregtest: ignore[drop-sort] only for the log
```

The brackets take operator and pack names; without them the comment ignores every operator. On the
first or last line of a statement it covers the statement, on a line between them only that line,
and on a `def` or `class` line the whole body. On a line of its own it applies to the next line.
"""


def _summary(page: OperatorPage) -> str:
    return page.description.partition("\n")[0]


def _axes(page: OperatorPage) -> str:
    """Return the axes that the operator's mutants may depend on, in words."""
    if page.axes is None:
        return "all"
    return ", ".join(page.axes) or "none"


def _examples(page: OperatorPage) -> Iterator[str]:
    """Yield each of the operator's examples as a small diff."""
    for code, mutants in page.examples.items():
        shown = [textwrap.indent(mutant, "+ ") for mutant in mutants]
        before = textwrap.indent(code, "- " if mutants else "  ")
        yield "\n".join([before, *shown]) if mutants else f"{before}  # no mutant"


def render_list(pages: Sequence[OperatorPage]) -> str:
    """Return one line for each operator, grouped by pack or plugin."""
    width = max(len(page.name) for page in pages)
    blocks = [
        "\n".join([owner, *(f"  {page.name:{width}}  {_summary(page)}" for page in group)])
        for owner, group in groupby(pages, key=lambda page: page.owner)
    ]
    return printable("\n\n".join([*blocks, "`mregtest operators NAME` shows examples."]))


def render_details(pages: Sequence[OperatorPage]) -> str:
    """Return the description, axes and examples of each operator."""
    blocks = []
    for page in pages:
        blocks.append(f"{page.name} ({page.owner})\n{page.description}\nAxes: {_axes(page)}")
        blocks += [textwrap.indent(example, "  ") for example in _examples(page)]
    return printable("\n\n".join(blocks))


def render_markdown(pages: Sequence[OperatorPage]) -> str:
    """Return the text of docs/operators.md."""
    blocks = [_INTRODUCTION.rstrip()]
    for owner, group in groupby(pages, key=lambda page: page.owner):
        blocks.append(f"## The `{owner}` pack")
        for page in group:
            blocks += [f"### `{page.name}`", f"{page.description} Axes: {_axes(page)}."]
            blocks.append("```diff\n" + "\n\n".join(_examples(page)) + "\n```")
    return printable("\n\n".join(blocks))


def render_json(pages: Sequence[OperatorPage]) -> str:
    report = {"format": 1, "command": "operators", "operators": list(map(asdict, pages))}
    return json.dumps(report, indent=2) + "\n"
