"""Compiles the code under audit so that it counts steps, reports reach and traces its results.

The calls go into the functions themselves. Wrappers would change identity, stack depth and
pickling, and a profile hook would make a suite three times slower.
"""

import ast
from dataclasses import dataclass, replace
from types import CodeType

from mregtest.mutants.probes.probe_rewriter import ProbeRewriter


@dataclass(frozen=True)
class Instruments:
    """What is added to the code of one file."""

    has_probes: bool  # It counts steps, and reports the functions that run.
    traces_calls: bool
    lines: tuple[int, ...] = ()  # The statements and the clamps on these lines are probed too.
    marks: tuple[tuple[int, str], ...] = ()  # A statement on such a line reports that mutant's id.


def instrumented(
    source: str | bytes | ast.Module,
    filename: str,
    shown: str,
    instruments: Instruments,
    *,
    fragment_flags: int | None = None,
) -> CodeType:
    """Return the code of a module with the instruments in it. A given tree is changed in place.

    `shown` is the file's path in the names of probes. If `source` is one function of a file,
    `fragment_flags` are the compiler flags of that file's future imports.
    """
    tree = source if isinstance(source, ast.Module) else ast.parse(source, filename)
    rewriter = ProbeRewriter(
        shown,
        frozenset(instruments.lines),
        dict(instruments.marks),
        has_probes=instruments.has_probes,
        traces_calls=instruments.traces_calls,
    )
    rewriter.rewrite(tree, is_whole_file=fragment_flags is None)
    try:
        code: CodeType = compile(tree, filename, "exec", fragment_flags or 0, dont_inherit=True)
        return code
    except SyntaxError as error:
        if tree is source or not instruments.traces_calls or "statically nested" not in error.msg:
            raise
    # Tracing puts each body in a `try`, which took a function past Python's limit on nesting.
    untraced = replace(instruments, traces_calls=False)
    return instrumented(source, filename, shown, untraced, fragment_flags=fragment_flags)
