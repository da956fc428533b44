"""A mutant, and how its text is put into a source file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

LOCK_OPERATORS = ("drop-lock", "narrow-lock")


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

    @property
    def growth(self) -> int:
        """How many lines it adds."""
        return sum(1 + text.count("\n") for text in self.lines) - (self.end - self.start)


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


def edits_of(
    lines: Sequence[str], span: Span, replacement: str, other_edits: Iterable[LineEdit]
) -> list[LineEdit]:
    """Return the replacement of a span as an edit of whole lines, after the other edits."""
    before = lines[span.line - 1][: span.column]
    after = lines[span.end_line - 1][span.end_column :]
    return [*other_edits, LineEdit(span.line, span.end_line + 1, (before + replacement + after,))]


def edited(lines: Sequence[str], edits: Iterable[LineEdit]) -> str:
    """Return the text of these lines after edits that do not overlap."""
    new = list(lines)
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end))[::-1]:
        new[edit.start - 1 : edit.end - 1] = edit.lines
    return "\n".join(new)


def splice(source: str, span: Span, replacement: str, other_edits: Iterable[LineEdit] = ()) -> str:
    """Return `source` with the text of `span` replaced, and with edits of other lines."""
    lines = source.split("\n")
    return edited(lines, edits_of(lines, span, replacement, other_edits))
