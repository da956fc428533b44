"""What git knows about the project. Nothing here changes a repository."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from mregtest.model.errors import UsageError

WHOLE_FILE = range(1, 2**31)

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# Whatever the user's git config says, the diff must be plain.
_DIFF = (
    *("--literal-pathspecs", "diff"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames"),
)
_HUNKS_ONLY = ("--unified=0", "--inter-hunk-context=0", "--text", "--ignore-cr-at-eol")
# git sets these for a hook. They name one repository, and would make git take any folder that it
# is started in for the top of that repository.
_REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"}
    | {"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX"}
)
# These change the form of a diff, or what a path means.
_FORMAT_VARIABLES = frozenset(
    {"GIT_DIFF_OPTS", "GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS"}
    | {"GIT_ICASE_PATHSPECS"}
)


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


def repository_of(folder: Path) -> Path | None:
    """Return the top folder of the innermost repository that holds `folder`, if there is one."""
    real = folder.resolve()
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    above = takewhile(lambda parent: str(parent) not in ceilings, real.parents)
    for candidate in (real, *above):
        # In a worktree or a submodule, `.git` is a file.
        if os.path.isfile(candidate / ".git") or os.path.isfile(candidate / ".git" / "HEAD"):
            return candidate
    return None


def subfolder_of(root: Path) -> str:
    """Return the path of `root` from the top of its repository, or "." if it is in none."""
    top = repository_of(root)
    return root.resolve().relative_to(top).as_posix() if top else "."


def tracked_names(folder: Path) -> list[str]:
    """Return what git tracks under `folder`, relative to it. A submodule is one name."""
    return _names(_git(folder, "ls-files", "-z", "--cached"))


def untracked_names(folder: Path) -> list[str]:
    """Return what git neither tracks nor ignores. A nested repository is one name."""
    return _names(_git(folder, "ls-files", "-z", "--others", "--exclude-standard"))


def is_ignored(folder: Path) -> bool:
    """Return True if the repository that holds `folder` ignores it and tracks nothing in it."""
    real = folder.resolve()
    if repository_of(real) in (None, real):
        return False
    return bool(_git(real.parent, "check-ignore", "--", f"./{real.name}", success=(0, 1)))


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
    untracked = set(untracked_names(top))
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


def _git(folder: Path, *arguments: str, success: tuple[int, ...] = (0,)) -> str:
    unwanted = _REPOSITORY_VARIABLES | _FORMAT_VARIABLES
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    environment["GIT_OPTIONAL_LOCKS"] = "0"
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
    if done.returncode not in success:
        raise GitError(os.fsdecode(done.stderr).strip())
    return os.fsdecode(done.stdout)
