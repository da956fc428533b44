"""Lists the files that make up a project."""

import os
from collections.abc import Iterator
from pathlib import Path

from mregtest.project import git

_TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".mregtest", ".hypothesis", ".nox", ".tox", "node_modules"}
    | {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def project_files(root: Path) -> list[Path]:
    """Return the sorted absolute paths of the project's files under `root`.

    In a git repository these are the files that are tracked, or untracked and not ignored, with
    those of submodules and nested repositories. If `root` is in no repository, or is ignored by
    one, every file counts. Virtual environments and tools' own folders are left out unless git
    tracks them. A link to a folder is followed.

    Raises `GitError` if there is a repository that git cannot read, because the ignored files,
    which may hold secrets, could not be told from the others.
    """
    root = Path(os.path.abspath(root))
    names = _names_on_disk(root) if git.is_ignored(root) else _names_in(root)
    return sorted(set(_files(root, names, frozenset({root.resolve()}))))


def _files(folder: Path, names: list[str], entered: frozenset[Path]) -> Iterator[Path]:
    """Yield each of `names` that is a file, and the files of each that is a folder.

    `entered` holds the real paths of the folders on the way here, so that a loop of links ends.
    """
    for name in names:
        path = folder / name
        if os.path.isfile(path):
            yield path
        elif os.path.isdir(path) and _is_listed_separately(path):
            real = path.resolve()
            if not any(above.is_relative_to(real) for above in (*entered, path.parent.resolve())):
                yield from _files(path, _names_in(path), entered | {real})


def _is_listed_separately(folder: Path) -> bool:
    """Return True for a link or a repository, which a listing names without its contents."""
    return folder.is_symlink() or git.is_repository(folder)


def _names_in(folder: Path) -> list[str]:
    """Return the names under `folder` that git lists, or all if it is in no repository."""
    if git.repository_of(folder) is None:
        return _names_on_disk(folder)
    # Each name with the folders above it, less `folder` itself. The name may be a link to a folder.
    untracked = {
        name: {Path(name), *Path(name).parents[:-1]} for name in git.untracked_names(folder)
    }
    steps = set[Path]().union(*untracked.values())
    left_out = {step for step in steps if belongs_to_a_tool(folder / step)}
    kept = [name for name, above in untracked.items() if left_out.isdisjoint(above)]
    return [*git.tracked_names(folder), *kept]


def _names_on_disk(folder: Path) -> list[str]:
    """Return the names of the files under `folder`, and of links and repositories in it."""
    names = []
    for parent, subfolders, files in os.walk(folder):
        kept = [name for name in subfolders if not belongs_to_a_tool(Path(parent, name))]
        separate = [name for name in kept if _is_listed_separately(Path(parent, name))]
        subfolders[:] = [name for name in kept if name not in separate]
        names += [os.path.relpath(Path(parent, name), folder) for name in (*files, *separate)]
    return names


def belongs_to_a_tool(folder: Path | str) -> bool:
    """Return True for a virtual environment, or a folder that a tool keeps for itself."""
    markers = (os.path.join(folder, marker) for marker in _ENVIRONMENT_MARKERS)
    return os.path.basename(folder) in _TOOL_FOLDERS or any(map(os.path.exists, markers))
