"""A mutant, and how its text is put into a source file."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Span:
    """A range of source text.

    Lines count from 1. Columns count code points from 0, and the end is exclusive.
    """

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True, slots=True)
class LineEdit:
    """New lines in place of those from `start` up to but not including `end`, counted from 1."""

    start: int
    end: int
    lines: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Mutant:
    """One operator applied at one place.

    Its text is decoded source, with line feeds and no BOM. Only `diff` keeps the file's own form.
    """

    id: str
    operator: str
    path: str  # With forward slashes; relative to the project root when inside it.
    function: str  # The enclosing dotted name, or "<module>".
    span: Span
    original: str
    replacement: str
    other_edits: tuple[LineEdit, ...] = ()  # What must change with it, outside `span`.
    imports: tuple[str, ...] = ()  # Module-level statements that the replacement needs.
    import_line: int = 1  # They go in front of this line, which is never after `span.line`.
    diff: str = ""
    axes: tuple[str, ...] | None = None  # What it may come to depend on; None means every axis.
    ignored: str | None = None  # The reason that a pragma or a filter gave.


def splice(source: str, span: Span, replacement: str, other_edits: Iterable[LineEdit] = ()) -> str:
    """Return `source` with the text of `span` replaced, and with edits of other lines."""
    lines = source.split("\n")
    before = lines[span.line - 1][: span.column]
    after = lines[span.end_line - 1][span.end_column :]
    edits = [*other_edits, LineEdit(span.line, span.end_line + 1, (before + replacement + after,))]
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end))[::-1]:
        lines[edit.start - 1 : edit.end - 1] = edit.lines
    return "\n".join(lines)


def with_imports(source: str, imports: tuple[str, ...], line: int) -> str:
    """Return `source` with these statements in front of a line, which counts from 1."""
    lines = source.split("\n")
    lines[line - 1 : line - 1] = imports
    return "\n".join(lines)


def mutated_source(source: str, mutant: Mutant) -> str:
    changed = splice(source, mutant.span, mutant.replacement, mutant.other_edits)
    return with_imports(changed, mutant.imports, mutant.import_line)
