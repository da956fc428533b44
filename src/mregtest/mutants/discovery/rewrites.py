"""Turns a `Rewrite` into one replacement and edits of other lines."""

import textwrap
from dataclasses import replace

import libcst as cst

from mregtest._operator import Rewrite
from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.discovery.splicing import InvalidReplacement, Splice, make_splice
from mregtest.mutants.mutant import LineEdit


def splice_of(site: FileSite, rewrite: Rewrite) -> Splice:
    """Return the change that a rewrite describes, or raise `InvalidReplacement`."""
    if not rewrite.replace:
        raise InvalidReplacement("a Rewrite must replace at least one node")
    removed = [node for node, new in rewrite.replace.items() if _is_removal(new)]
    first, *others = (
        _deleted_if_possible(site, make_splice(site, node, new), removed)
        for node, new in rewrite.replace.items()
    )
    edits = [
        *(site.tree.source.line_edit(one.span, one.replacement) for one in others),
        *(_inserted(site, node, code) for node, code in rewrite.insert_before.items()),
        *(_inserted(site, node, code, after=True) for node, code in rewrite.insert_after.items()),
    ]
    if any(edit.start <= first.span.end_line and first.span.line < edit.end for edit in edits):
        raise InvalidReplacement("two changes of a Rewrite share a line")
    return replace(first, other_edits=tuple(edits))


def _is_removal(replacement: object) -> bool:
    return isinstance(replacement, cst.RemovalSentinel)


def _deleted_if_possible(site: FileSite, change: Splice, removed: list[cst.CSTNode]) -> Splice:
    """Leave no `pass` for a removed statement, unless its block would be empty without one."""
    line = site.parent(change.node)
    if change.node in removed and type(line) is cst.SimpleStatementLine and len(line.body) == 1:
        block = getattr(site.parent(line), "body", ())
        if any(set(site.walk(other)).isdisjoint(removed) for other in block):
            return replace(change, replacement="")
    return change


def _inserted(site: FileSite, statement: cst.CSTNode, code: str, after: bool = False) -> LineEdit:
    """Return the edit that puts code beside a statement, and above the comments in front of it."""
    span = site.positions.span(statement)
    lines = site.tree.source.lines
    indent = lines[span.line - 1][: span.column]
    if indent.strip():
        raise InvalidReplacement("code can only be inserted beside a statement that starts a line")
    at = span.end_line + 1 if after else span.line
    for above in () if after else reversed(getattr(statement, "leading_lines", ())):
        if above.comment is None:
            break
        at -= 1
    return LineEdit(at, at, tuple(textwrap.indent(code, indent).split("\n")))
