"""Compiles the code under audit so that it counts steps, reports reach and traces its results.

The calls go into the functions themselves. Wrappers would change identity, stack depth and
pickling, and a profile hook would make a suite three times slower.
"""

import ast
from dataclasses import dataclass
from types import CodeType

from mregtest.model.requests import ProbeLevel
from mregtest.runtime.tracing.probe_rewriter import ProbeRewriter


@dataclass(frozen=True)
class Instruments:
    """What is added to the code: how fine its probes are, and whether its results are traced."""

    probes: ProbeLevel
    traces_calls: bool


def instrumented(
    source: str | bytes | ast.Module,
    filename: str,
    shown: str,
    instruments: Instruments,
    *,
    mutated: bool = False,
    fragment_flags: int | None = None,
) -> CodeType:
    """Return the code of a module with the instruments in it. A given tree is changed in place.

    `shown` is the file's path in the names of probes. Code that is `mutated` reports that the
    mutant ran. If `source` is one function of a file, `fragment_flags` are the compiler flags of
    that file's future imports.
    """
    tree = source if isinstance(source, ast.Module) else ast.parse(source, filename)
    rewriter = ProbeRewriter(shown, instruments.probes, traces_calls=instruments.traces_calls)
    if fragment_flags is None:
        rewriter.rewrite_module(tree, mutated=mutated)
    else:
        rewriter.rewrite_fragment(tree, mutated=mutated)
    try:
        code: CodeType = compile(tree, filename, "exec", fragment_flags or 0, dont_inherit=True)
        return code
    except SyntaxError as error:
        if tree is source or not instruments.traces_calls or "statically nested" not in error.msg:
            raise
    # Tracing puts each body in a `try`, which took a function past Python's limit on nesting.
    untraced = Instruments(instruments.probes, traces_calls=False)
    return instrumented(
        source, filename, shown, untraced, mutated=mutated, fragment_flags=fragment_flags
    )
