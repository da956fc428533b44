"""Edits to source files: as text to load, as a diff, and on disk."""

import difflib
import io
import re
import stat
import tokenize
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mregtest.model.errors import UsageError
from mregtest.project.files import shown_path, write_file

_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")
_CONTEXT = 3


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
    encoding: str

    @staticmethod
    def read(path: str) -> "SourceFile | None":
        """Read a file. Return None if it is gone or cannot be decoded as Python source."""
        try:
            data = Path(path).read_bytes()
            head = io.BytesIO(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
            encoding = tokenize.detect_encoding(head.readline)[0].removesuffix("-sig")
            data.decode(encoding)
        except (OSError, SyntaxError, UnicodeError):
            return None
        return SourceFile(path, data, encoding)

    @property
    def raw(self) -> str:
        """The text with its own line ends and byte order mark."""
        return self.data.decode(self.encoding)

    @property
    def text(self) -> str:
        """The text as Python reads it, with plain line ends and no byte order mark."""
        return _normalized(self.raw)

    def edited(self, edits: Iterable[Edit]) -> str:
        """Return the raw text with these edits. New lines end as the edited line does."""
        raw, text = self.raw, self.text
        starts = [int(raw.startswith(_BOM)), *(match.end() for match in _LINE_END.finditer(raw))]

        def in_raw(offset: int) -> int:
            return starts[text.count("\n", 0, offset)] + offset - text.rfind("\n", 0, offset) - 1

        for edit in sorted((edit for edit in edits if edit.path == self.path), reverse=True):
            start, end = in_raw(edit.start), in_raw(edit.end)
            ending = _LINE_END.search(raw, start) or _LINE_END.search(raw)
            raw = raw[:start] + edit.text.replace("\n", ending[0] if ending else "\n") + raw[end:]
        return raw


def _normalized(raw: str) -> str:
    return _LINE_END.sub("\n", raw.removeprefix(_BOM))


@dataclass(frozen=True)
class Patch:
    """A set of edits, with the files that they were made for. `|` joins two patches."""

    files: frozenset[SourceFile] = frozenset()
    edits: frozenset[Edit] = frozenset()

    def __or__(self, other: "Patch") -> "Patch":
        return Patch(self.files | other.files, self.edits | other.edits)

    def __bool__(self) -> bool:
        return bool(self.edits)

    def _results(self) -> Iterator[tuple[SourceFile, str]]:
        for file in sorted(self.files, key=lambda file: file.path):
            yield file, file.edited(self.edits)

    @property
    def overlay(self) -> dict[str, str]:
        """The patched text of each file by its path, for a worker to load from memory."""
        return {file.path: _normalized(raw) for file, raw in self._results()}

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
        return "".join(_diff(file, raw, root) for file, raw in self._results())

    def write(self) -> None:
        """Write the patched files, unless any of them has changed since it was read."""
        for file in self.files:
            if SourceFile.read(file.path) != file:
                raise UsageError(f"{file.path} was edited during the run. Run again.")
        for file, raw in self._results():
            path = Path(file.path)
            write_file(path, raw.encode(file.encoding), mode=stat.S_IMODE(path.stat().st_mode))


def _diff(file: SourceFile, raw: str, root: Path) -> str:
    name = shown_path(file.path, root).lstrip("/")
    name += "\t" * (" " in name)
    old, new = (io.StringIO(text, newline="\n").readlines() for text in (file.raw, raw))
    # A diff is saved as UTF-8, so it leaves out context that another encoding spells apart.
    for context in range(_CONTEXT, -1, -1):
        lines = list(difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=context))
        if file.encoding == "utf-8" or all(map(str.isascii, lines[2:])):
            break
    return "".join(
        line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
