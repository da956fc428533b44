"""The source files that discovery reads, and what is found in each."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from mregtest.project.files import shown_path

_T = TypeVar("_T")


@dataclass(frozen=True)
class SourceBytes:
    """The bytes of one Python file, with its path as reports show it."""

    path: str
    # Stands for the file in mutant ids. It is the same wherever the project or package lies.
    identity: str
    data: bytes


@dataclass(frozen=True)
class FileResult(Generic[_T]):
    """The mutants or hazards of one file, and the warnings about it."""

    found: list[_T]
    warnings: list[str]
    skipped: bool = False
    # The other files that the result rests on, each with its `content_digest`.
    rests_on: dict[str, str] = field(default_factory=dict)

    @classmethod
    def skipping(cls, path: str, problem: str) -> FileResult[_T]:
        """Return the result for a file that could not be examined."""
        return cls([], [f"{path} is left out: {problem}."], skipped=True)


def read_files(paths: Sequence[Path], root: Path, warnings: list[str]) -> list[SourceBytes]:
    """Read each file once, sorted by path. One that cannot be read adds to `warnings`."""
    by_name = {shown_path(root / path, root): root / path for path in paths}
    files = []
    for name, path in sorted(by_name.items()):
        is_outside_project = name == path.as_posix()
        identity = _path_from_import_root(path) if is_outside_project else name
        try:
            files.append(SourceBytes(name, identity, path.read_bytes()))
        except OSError as error:
            warnings.append(f"{name} is left out: it cannot be read ({error.strerror}).")
    return files


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def content_digest(data: bytes | None) -> str:
    """Return a digest of a file's bytes, or "" for a file that is absent."""
    return "" if data is None else hashlib.blake2b(data, digest_size=8).hexdigest()


def _path_from_import_root(path: Path) -> str:
    """Return a file's path from the folder that holds its top-level package."""
    folder = path.parent
    while (folder / "__init__.py").exists() and folder != folder.parent:
        folder = folder.parent
    return path.relative_to(folder).as_posix()
