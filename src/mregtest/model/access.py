"""What a run is about to do outside its own process, and the rule for where a mutant may write."""

from dataclasses import dataclass, field
from os.path import dirname
from pathlib import PurePath
from typing import Literal

Action = Literal[
    "write",  # Open a file for writing, and create it if it is missing.
    "modify",  # Change the content, mode, owner or times of what exists.
    "create",  # Make a file, folder or link. It fails if the path exists.
    "remove",
    "move",  # Rename `source` to `path`.
    "link",  # Make `path` a hard link to `source`.
    "share",  # Use a server, a fixed port, or a program whose writes cannot be seen.
]


@dataclass(frozen=True)
class Access:
    """One operation, reported before it happens. Paths are absolute, with their links resolved."""

    action: Action
    path: str = ""
    source: str = ""


@dataclass
class BaselineWrites:
    """The paths that unmutated runs changed outside their own folders."""

    paths: set[str] = field(default_factory=set)
    folders_with_new_files: set[str] = field(default_factory=set)

    def add(self, path: str, *, is_new: bool) -> None:
        self.paths.add(path)
        if is_new:
            self.folders_with_new_files.add(dirname(path))

    def permit(self, path: str, *, is_new: bool) -> bool:
        """Return True if a mutant may change this path.

        New files often get made-up names, so a mutant may create any file in or under a folder
        where an unmutated run created one.
        """
        if path in self.paths:
            return True
        parents = map(str, PurePath(path).parents)
        return is_new and not self.folders_with_new_files.isdisjoint(parents)
