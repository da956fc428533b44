"""Translates between the user's paths and those of the copy in which runs happen."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from json import dumps


@dataclass(frozen=True)
class CopyPaths:
    """A path in the copy is `base` followed by the user's own absolute path."""

    base: str
    trees: tuple[str, ...]  # The user's folders that are copied.
    linked: tuple[str, ...]  # Folders in those, such as `.venv`, that keep the user's path.

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.base, self.trees, self.linked)

    @cached_property
    def drive(self) -> str:
        return os.path.splitdrive(self.trees[0])[0]

    @cached_property
    def _copied(self) -> re.Pattern[str]:
        def any_of(paths: tuple[str, ...]) -> str:
            return f"(?:{'|'.join(map(re.escape, paths)) or '(?!)'})(?![\\w.@+-])"

        return re.compile(f"(?<![\\w.~-])(?!{any_of(self.linked)}){any_of(self.trees)}")

    def holds(self, path: str) -> bool:
        """Return True for a path of the user's that lies in a copied folder."""
        return is_under(path, self.trees)

    def inside(self, text: str) -> str:
        """Return the text with each of the project's paths in it leading to the copy."""
        if not any(tree in text for tree in self.trees):
            return text
        return self._copied.sub(lambda path: self.base + path[0].removeprefix(self.drive), text)

    def outside(self, text: str) -> str:
        """Return the text with each path of the copy in it as the user's own."""
        return text.replace(self.base, self.drive)

    def outside_json(self, line: bytes) -> bytes:
        """Return a line of JSON with each path of the copy in it as the user's own."""
        for spelling in self._spellings:
            line = line.replace(spelling, self.drive.encode())
        return line

    @cached_property
    def _spellings(self) -> set[bytes]:
        forms = (dumps(self.base, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
        return {form.encode(errors="surrogatepass") for form in forms}


def is_under(path: str, folders: tuple[str, ...]) -> bool:
    """Return True if the path is one of the folders, or lies in one."""
    return (path + os.sep).startswith(tuple(os.path.join(folder, "") for folder in folders))
