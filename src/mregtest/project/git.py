"""What git knows about the project. Nothing here changes a repository."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mregtest.model.errors import UsageError

WHOLE_FILE = range(1, 2**31)

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# Whatever the user's git config says, the diff must be plain.
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--find-renames")
_HUNKS_ONLY = ("--unified=0", "--inter-hunk-context=0", "--text", "--ignore-cr-at-eol")


class GitError(UsageError):
    """git is missing, or it refused."""


@dataclass(frozen=True)
class Checkout:
    """Both are None outside a repository, and before its first commit."""

    commit: str | None
    dirty: bool | None


def checkout_of(root: Path, *, apart_from: Iterable[str] = ()) -> Checkout:
    """Files named in `apart_from`, such as reports, do not make the checkout dirty."""
    try:
        top, commit = _git(root, "rev-parse", "--show-toplevel", "HEAD").splitlines()
        status = _git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    except GitError:
        return Checkout(None, None)
    touched = {os.path.realpath(Path(top, entry[3:])) for entry in _names(status)}
    return Checkout(commit, bool(touched - set(map(os.path.realpath, apart_from))))


def changed_lines(root: Path, ref: str, files: Sequence[Path]) -> dict[Path, list[range]]:
    """The lines of `files`, as they are on disk, that differ from where HEAD left `ref`."""
    try:
        top = Path(_git(root, "rev-parse", "--show-toplevel").rstrip("\n")).resolve()
    except GitError as error:
        raise UsageError(f"--since needs git and a repository at {root}: {error}") from error
    base = _merge_base(top, ref)
    inside = {
        real.relative_to(top): file
        for file in files
        if (real := file.resolve()).is_relative_to(top)
    }
    if files and not inside:
        raise UsageError(f"--since cannot see {files[0]}, which is outside {top}. Leave it out.")
    earlier_names = _changed_files(top, base)
    untracked = set(_names(_git(top, "ls-files", "-z", "--others", "--exclude-standard")))
    changed = {}
    for path, file in inside.items():
        name = path.as_posix()
        # A folder is named only if it is a repository of its own, whose lines are not known here.
        folders = [parent.as_posix() for parent in path.parents]
        if name in untracked or any(it in earlier_names or f"{it}/" in untracked for it in folders):
            changed[file] = [WHOLE_FILE]
        elif name in earlier_names:
            diff = _git(top, *_DIFF, *_HUNKS_ONLY, base, "--", earlier_names[name], name)
            changed[file] = [_lines(*hunk) for hunk in _HUNK.findall(diff)]
    return changed


def _lines(start: str, count: str) -> range:
    """Where lines were only removed, the two that now meet count as changed."""
    return range(int(start), int(start) + (int(count or 1) or 2))


def _merge_base(top: Path, ref: str) -> str:
    try:
        commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except GitError as error:
        raise UsageError(
            f"--since {ref}: git knows no such commit. Check the name, or fetch it first."
        ) from error
    try:
        return _git(top, "merge-base", commit, "HEAD").strip()
    except GitError as error:
        raise UsageError(
            f"--since {ref}: it shares no history with HEAD. "
            "In a shallow clone, run `git fetch --unshallow` first."
        ) from error


def _changed_files(top: Path, base: str) -> dict[str, str]:
    """Each file that differs from `base`, and the name that it had there."""
    fields = iter(_names(_git(top, *_DIFF, "--name-status", "-z", base, "--")))
    changed = {}
    for status in fields:
        before = next(fields)
        changed[next(fields) if status.startswith("R") else before] = before
    return changed


def _names(listing: str) -> list[str]:
    return listing.split("\0")[:-1]


def _git(folder: Path, *arguments: str) -> str:
    environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
    environment.pop("GIT_DIFF_OPTS", None)
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise GitError(f"git cannot be started ({error.strerror}). Install it.") from error
    if done.returncode:
        raise GitError(os.fsdecode(done.stderr).strip())
    return os.fsdecode(done.stdout)
