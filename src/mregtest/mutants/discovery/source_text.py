"""Decodes a source file, and writes diffs that apply to its original bytes."""

import codecs
import io
import re
import tokenize
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from mregtest.mutants.mutant import LineEdit, Span

_CONTEXT = 3
_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_PATCH_LINE = re.compile(r"[^\n]*\n|[^\n]+")

# A change of whole lines: the first and the one past the last, counted from 0, and the new lines.
_LineEdit = tuple[int, int, list[str]]


class SourceText:
    """The text of a source file, with LF line ends and no byte order mark.

    Creating one raises SyntaxError or UnicodeError for bytes that Python could not read either.
    """

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        head = io.BytesIO(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        encoding, _ = tokenize.detect_encoding(head.readline)
        self._is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
        self._encoding = "utf-8" if self._is_utf8 else encoding
        self._raw = data.decode(self._encoding)
        self.text = self._raw.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _raw_lines(self) -> list[str]:
        """The lines with their original line ends and byte order mark."""
        return _LINE.findall(self._raw)

    @cached_property
    def _has_bare_returns(self) -> bool:
        """Whether any line ends in a CR alone."""
        return self._raw.count("\r") != self._raw.count("\r\n")

    def at(self, span: Span) -> str:
        """Return the text that a span covers."""
        lines = self.lines[span.line - 1 : span.end_line]
        lines[-1] = lines[-1][: span.end_column]
        return "\n".join(lines)[span.column :]

    def line_edit(self, span: Span, replacement: str) -> LineEdit:
        """Return the replacement of a span as one of whole lines. A line left blank goes."""
        before = self.lines[span.line - 1][: span.column]
        text = before + replacement + self.lines[span.end_line - 1][span.end_column :]
        return LineEdit(
            span.line, span.end_line + 1, tuple(text.split("\n") if text.strip() else ())
        )

    def edited(self, wanted: Iterable[LineEdit]) -> bytes:
        """Return the file's bytes after these edits, in its own encoding and line ends."""
        return self._raw_with(self._as_stored(wanted)).encode(self._encoding)

    def diff(self, wanted: Iterable[LineEdit]) -> str:
        """Return a unified diff that makes these edits."""
        old, edits = self._raw_lines, self._as_stored(wanted)
        if self._has_bare_returns:  # A lone CR ends a line for Python, but not for `patch`.
            old = _PATCH_LINE.findall(self._raw)
            edits = [(0, len(old), _PATCH_LINE.findall(self._raw_with(edits)))]
        header = f"--- {_patch_name('a', self.path)}\n+++ {_patch_name('b', self.path)}\n"
        return header + _hunks(old, edits, self._context(old, edits))

    def _raw_with(self, edits: list[_LineEdit]) -> str:
        new = list(self._raw_lines)
        for start, end, lines in reversed(edits):
            new[start:end] = lines
        return "".join(new)

    def _as_stored(self, wanted: Iterable[LineEdit]) -> list[_LineEdit]:
        """Return the edits with the file's own line ends and byte order mark."""
        old = self._raw_lines
        edits: list[_LineEdit] = []
        for edit in sorted(wanted, key=lambda edit: (edit.start, edit.end)):
            start, end = edit.start - 1, edit.end - 1
            newline = _ending(old[min(start, len(old) - 1)]) or _ending(old[0]) or "\n"
            lines = [line + newline for line in edit.lines]
            if lines and start < end:
                lines[-1] = edit.lines[-1] + _ending(old[end - 1])
            if edits and edits[-1][1] == start:
                start, _, earlier = edits.pop()
                lines[:0] = earlier
            edits.append((start, end, lines))
        start, end, lines = edits[0]
        if start == 0 and old[0].startswith(_BOM):
            if end == 0:  # The mark moves to the new first line.
                end, lines = 1, [*lines, old[0].removeprefix(_BOM)]
            edits[0] = 0, end, [_BOM + "".join(lines[:1]), *lines[1:]]
        return [_trimmed(old, edit) for edit in edits]

    def _context(self, old: list[str], edits: list[_LineEdit]) -> int:
        """Return how many lines of context the diff shows.

        A diff is saved as UTF-8, so for a file in another encoding it leaves out context that is
        not ASCII.
        """
        size = _CONTEXT
        while size and not self._is_utf8:
            shown = (old[max(0, start - size) : end + size] for start, end, _ in edits)
            if all(line.isascii() for lines in shown for line in lines):
                break
            size -= 1
        return size


def _ending(line: str) -> str:
    """Return the line end of a line, which may be empty."""
    return line[len(line.rstrip("\r\n")) :]


def _trimmed(old: list[str], edit: _LineEdit) -> _LineEdit:
    """Return the edit without the lines at its start and end that it leaves unchanged."""
    start, end, lines = edit
    first, last = 0, len(lines)
    while start < end and first < last and old[start] == lines[first]:
        start, first = start + 1, first + 1
    while start < end and first < last and old[end - 1] == lines[last - 1]:
        end, last = end - 1, last - 1
    return start, end, lines[first:last]


def _patch_name(side: str, path: str) -> str:
    """Return a file's name for a diff header, quoted as git would quote it."""
    name = f"{side}/{path.lstrip('/')}"
    if re.search(r'["\\\x00-\x1f]', name):
        return '"' + re.sub(r'["\\\x00-\x1f]', lambda found: f"\\{ord(found[0]):03o}", name) + '"'
    return name + "\t" if " " in name else name


def _hunks(old: list[str], edits: list[_LineEdit], context: int) -> str:
    """Return the hunks for some edits. Those that lie close together share a hunk."""
    groups = [edits[:1]]
    for earlier, edit in pairwise(edits):
        if edit[0] - earlier[1] > 2 * context:
            groups.append([])
        groups[-1].append(edit)
    out, shift = [], 0
    for group in groups:
        top, bottom = max(0, group[0][0] - context), min(len(old), group[-1][1] + context)
        body, at, growth = [], top, 0
        for start, end, lines in group:
            body += [" " + line for line in old[at:start]]
            body += ["-" + line for line in old[start:end]] + ["+" + line for line in lines]
            at, growth = end, growth + len(lines) - (end - start)
        body += [" " + line for line in old[at:bottom]]
        size = bottom - top
        out.append(f"@@ -{_range(top, size)} +{_range(top + shift, size + growth)} @@\n")
        out += [
            line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"
            for line in body
        ]
        shift += growth
    return "".join(out)


def _range(start: int, size: int) -> str:
    """Return a range of lines for a hunk header. An empty range names the line before it."""
    return f"{start + 1 if size else start},{size}"
