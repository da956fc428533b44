"""Chooses which of a project's files are copied, and which are only linked."""

import os
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os.path import basename, dirname, join

from mregtest.project.listing import belongs_to_a_tool

_MOST_COPIED_BYTES = 256 << 20
_SIZE_CLASSES = tuple(1 << bits for bits in (28, 26, 24, 22, 20, 18, 16, 14))
_MOST_ENTRIES_OF_DATA = 10_000
_MOST_ENTRIES_OF_CODE = 200_000
_LEFT_OUT = ("__pycache__", ".mregtest")


@dataclass
class Contents:
    """What the copy gets of some trees. All paths are the user's own."""

    entries: dict[str, os.stat_result] = field(default_factory=dict)  # Each folder comes first.
    linked_files: set[str] = field(default_factory=set)  # Those of `entries` that are too large.
    # These are not among the entries, since they are not looked into.
    linked_folders: list[str] = field(default_factory=list)
    git_objects: list[str] = field(default_factory=list)


def contents_of(
    trees: Iterable[str],
    root: str,
    never_copied: Iterable[str],
    left_out: Iterable[str] = (),
    *,
    can_link: bool = True,
) -> Contents:
    """Return the contents of the trees, one of which holds the project's `root`.

    Where no link can be made, nothing is too large to copy.
    """
    walk = _Walk(root, frozenset(never_copied), frozenset(left_out), can_link=can_link)
    for tree in trees:
        walk.add(tree, is_needed=True)
    sizes = {
        path: status.st_size
        for path, status in walk.contents.entries.items()
        if stat.S_ISREG(status.st_mode) and not path.endswith(".py") and not is_of_git(path)
    }
    walk.contents.linked_files = too_large(sizes) if can_link else set()
    return walk.contents


def too_large(sizes: Mapping[str, int]) -> set[str]:
    """Return the largest files, without which the rest is small enough to copy.

    Files of about one size go together, so that a folder of data is not copied in part.
    """
    for limit in _SIZE_CLASSES:
        if sum(size for size in sizes.values() if size <= limit) <= _MOST_COPIED_BYTES:
            break
    return {path for path, size in sizes.items() if size > limit}


def is_of_git(path: str) -> bool:
    return f"{os.sep}.git{os.sep}" in path + os.sep


class _Walk:
    def __init__(
        self, root: str, never_copied: frozenset[str], left_out: frozenset[str], *, can_link: bool
    ) -> None:
        self._can_link = can_link
        self._left_out = left_out
        self.contents = Contents()
        self._root = join(root, "")
        self._never_copied = never_copied
        self._modules = 0  # How many Python files of the project have been met.

    def add(self, path: str, *, is_needed: bool = False) -> None:
        """Add a file, a link, or a folder with all that it holds."""
        contents, name = self.contents, basename(path)
        try:
            status = os.lstat(path)
        except OSError:
            return
        if (
            name in _LEFT_OUT
            or path in self._left_out
            or (name.endswith(".lock") and is_of_git(path))
        ):
            return
        is_needed = is_needed or self._root.startswith(join(path, ""))
        if not stat.S_ISDIR(status.st_mode):
            contents.entries[path] = status
            self._modules += name.endswith(".py") and path.startswith(self._root)
        elif name == "objects" and os.path.isfile(join(dirname(path), "HEAD")) and is_of_git(path):
            contents.git_objects.append(path)
        elif not (is_needed or self._is_copied(path)) or not self._add_folder(path, is_needed):
            contents.linked_folders.append(path)

    def _is_copied(self, folder: str) -> bool:
        is_a_tools = belongs_to_a_tool(folder) and basename(folder) != ".git"
        return not is_a_tools and folder not in self._never_copied

    def _add_folder(self, folder: str, is_needed: bool) -> bool:
        """Add a folder, or add nothing and return False if it is unreadable or holds too much."""
        contents, entries = self.contents, self.contents.entries
        before, modules = len(entries), self._modules
        links, objects = len(contents.linked_folders), len(contents.git_objects)
        try:
            names, entries[folder] = sorted(os.listdir(folder)), os.lstat(folder)
        except OSError:
            return False
        for name in names:
            self.add(folder + os.sep + name)
            most = _MOST_ENTRIES_OF_CODE if self._modules > modules else _MOST_ENTRIES_OF_DATA
            if len(entries) - before > most and self._can_link and not is_needed:
                while len(entries) > before:
                    entries.popitem()
                del contents.linked_folders[links:], contents.git_objects[objects:]
                return False
        return True
