"""Edits to source files: as text to load, as a diff, and on disk."""

import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mregtest._errors import UsageError
from mregtest.mutants.discovery.source_text import SourceText
from mregtest.mutants.mutant import LineEdit
from mregtest.project.files import shown_path, write_file


class Edit(NamedTuple):
    """The replacement of a range of a file. Its offsets count characters of `SourceFile.text`."""

    path: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class SourceFile:
    """A Python file as it was when it was read."""

    path: str
    data: bytes

    @staticmethod
    def read(path: str, place_of: Callable[[str], Path] = Path) -> "SourceFile | None":
        """Read a file at its place. Return None if it is gone or is no Python source."""
        try:
            data = place_of(path).read_bytes()
            SourceText(path, data)
        except (OSError, SyntaxError, UnicodeError):
            return None
        return SourceFile(path, data)

    @cached_property
    def text(self) -> str:
        """The text as Python reads it, with plain line ends and no byte order mark."""
        return SourceText(self.path, self.data).text

    def text_with(self, edits: Iterable[Edit]) -> str:
        """Return the text after those of the edits that are for this file."""
        text = self.text
        for edit in sorted((edit for edit in edits if edit.path == self.path), reverse=True):
            text = text[: edit.start] + edit.text + text[edit.end :]
        return text

    def line_edits(self, edits: Iterable[Edit]) -> list[LineEdit]:
        """Return the same changes as replacements of whole lines."""
        texts = self.text, self.text_with(edits)
        old, new = (text.removesuffix("\n").split("\n") for text in texts)
        changes = SequenceMatcher(None, old, new).get_opcodes()
        return [
            LineEdit(start + 1, end + 1, tuple(new[new_start:new_end]))
            for kind, start, end, new_start, new_end in changes
            if kind != "equal"
        ]


@dataclass(frozen=True)
class Patch:
    """A set of edits, with the files that they were made for. `|` joins two patches."""

    files: frozenset[SourceFile] = frozenset()
    edits: frozenset[Edit] = frozenset()

    def __or__(self, other: "Patch") -> "Patch":
        return Patch(self.files | other.files, self.edits | other.edits)

    def __bool__(self) -> bool:
        return bool(self.edits)

    def _changes(self) -> list[tuple[SourceFile, list[LineEdit]]]:
        files = sorted(self.files, key=lambda file: file.path)
        return [(file, edits) for file in files if (edits := file.line_edits(self.edits))]

    @property
    def overlay(self) -> tuple[tuple[str, str], ...]:
        """The path and the patched text of each file, for a worker to load from memory."""
        return tuple(sorted((file.path, file.text_with(self.edits)) for file in self.files))

    @property
    def lines(self) -> dict[str, list[int]]:
        """The numbers of the edited lines in each file, as they are before the patch."""
        return {
            file.path: sorted(
                file.text.count("\n", 0, edit.start) + 1
                for edit in self.edits
                if edit.path == file.path
            )
            for file in self.files
        }

    def diff(self, root: Path) -> str:
        """Return a unified diff that `patch -p1` applies from the root."""
        return "".join(
            SourceText(shown_path(file.path, root), file.data).diff(edits)
            for file, edits in self._changes()
        )

    def write(self) -> None:
        """Write the patched files, unless any of them has changed since it was read."""
        for file in self.files:
            if SourceFile.read(file.path) != file:
                raise UsageError(f"{file.path} was edited during the run. Run again.")
        for file, edits in self._changes():
            path, data = Path(file.path), SourceText(file.path, file.data).edited(edits)
            write_file(path, data, mode=stat.S_IMODE(path.stat().st_mode))
