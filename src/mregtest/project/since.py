"""Finds the lines that `--since` counts as changed."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mregtest._errors import UsageError
from mregtest.project import git

WHOLE_FILE = range(1, 2**31)

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def changed_lines(root: Path, ref: str, files: Sequence[Path]) -> dict[Path, list[range]]:
    """Return the lines of `files`, as they are on disk, that differ from where HEAD left `ref`."""
    try:
        top = git.top_of(root)
    except git.GitError as error:
        raise UsageError(f"--since needs git and a repository at {root}: {error}") from error
    if git.is_ignored(root):
        raise UsageError(f"--since cannot see {root}, which git ignores in {top}. Leave it out.")
    base = _merge_base(top, ref)
    inside = {real: file for file in files if (real := file.resolve()).is_relative_to(top)}
    if files and not inside:
        raise UsageError(f"--since cannot see {files[0]}, which is outside {top}. Leave it out.")
    changed = _changes_in(top, base, list(inside))
    return {file: changed[real] for real, file in inside.items() if changed.get(real)}


def _merge_base(top: Path, ref: str) -> str:
    """Return the commit at which HEAD left `ref`, or raise a `UsageError` that says why not."""
    commit = git.find_commit(top, ref)
    if commit is None:
        raise UsageError(
            f"--since {ref}: git knows no such commit. Check the name, or fetch it first."
        )
    try:
        return git.merge_base(top, commit)
    except git.GitError as error:
        raise UsageError(
            f"--since {ref}: it shares no history with HEAD. "
            "In a shallow clone, run `git fetch --unshallow` first."
        ) from error


def _changes_in(top: Path, base: str, files: Sequence[Path]) -> dict[Path, list[range]]:
    """Compare `files` with the commit `base` of the repository at `top`."""
    earlier_names = git.changed_files(top, base)
    untracked = set(git.untracked_names(top))
    changed: dict[Path, list[range]] = {}
    nested = defaultdict(list)
    for file in files:
        name = file.relative_to(top).as_posix()
        if repository := _nested_repository(top, file):
            nested[repository].append(file)
        elif name in untracked:
            changed[file] = [WHOLE_FILE]
        elif name in earlier_names:
            before = earlier_names[name]
            changed[file] = (
                _edited_lines(git.content_at(top, base, before), file.read_bytes())
                if before
                else [WHOLE_FILE]
            )
    for repository, its_files in nested.items():
        name = repository.relative_to(top).as_posix()
        pinned = git.submodule_commit(top, base, earlier_names.get(name) or name)
        if pinned and git.find_commit(repository, pinned):
            changed |= _changes_in(repository, pinned, its_files)
        elif pinned or name in earlier_names or f"{name}/" in untracked:
            # It is new, or is a shallow clone that lacks the commit to compare with.
            changed |= {file: [WHOLE_FILE] for file in its_files}
        else:
            # `top` ignores this folder, or tracks the files in it as its own.
            names = {file: file.relative_to(top).as_posix() for file in its_files}
            changed |= {file: [WHOLE_FILE] for file in its_files if names[file] in earlier_names}
    return changed


def _nested_repository(top: Path, file: Path) -> Path | None:
    """Return the outermost repository below `top` that holds `file`."""
    folders = [top / parent for parent in reversed(file.relative_to(top).parents[:-1])]
    return next((folder for folder in folders if git.is_repository(folder)), None)


def _edited_lines(before: bytes, after: bytes) -> list[range]:
    """Compare two versions of a file. Python also ends a line at a lone CR, which git does not."""
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        for path, content in ((old, before), (new, after)):
            path.write_bytes(b"".join(line + b"\n" for line in content.splitlines()))
        return [_lines(*hunk) for hunk in _HUNK.findall(git.diff_files(old, new))]


def _lines(start: str, count: str) -> range:
    """Return the lines of a hunk. Where lines were only removed, the two that now meet count."""
    return range(int(start), int(start) + (int(count or 1) or 2))
