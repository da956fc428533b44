"""Asks git about the project. Nothing here changes a repository of the user's."""

import logging
import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from mregtest._errors import UsageError

logger = logging.getLogger(__name__)

# Whatever the user's git config says, the diff must be plain.
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv")
_NAMES_AT_ONCE = 200
_ALL_SUBMODULES = "--ignore-submodules=none"
_HUNKS_ONLY = ("--unified=0", "--inter-hunk-context=0", "--text")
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
    """The commit that is checked out, and whether any file differs from it.

    Both are None outside a repository, and before its first commit.
    """

    commit: str | None
    dirty: bool | None


def checkout_of(root: Path, *, apart_from: Iterable[str] = ()) -> Checkout:
    """Return the state of the checkout that holds `root`.

    Files named in `apart_from`, such as reports, do not make it dirty.
    """
    try:
        top, commit = _git(root, "rev-parse", "--show-toplevel", "HEAD").splitlines()
        status = _git(
            root,
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            _ALL_SUBMODULES,
        )
    except GitError:
        return Checkout(None, None)
    touched = {os.path.realpath(Path(top, entry[3:])) for entry in _names(status)}
    return Checkout(commit, bool(touched - set(map(os.path.realpath, apart_from))))


def repository_of(folder: Path) -> Path | None:
    """Return the top folder of the innermost repository that holds `folder`, if there is one."""
    real = folder.resolve()
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    above = takewhile(lambda parent: str(parent) not in ceilings, real.parents)
    return next(filter(is_repository, (real, *above)), None)


def is_repository(folder: Path) -> bool:
    """Return True for the top of a repository. In a worktree or a submodule, `.git` is a file."""
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git" / "HEAD")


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


def ignored_names(folder: Path) -> list[str]:
    """Return what git ignores under `folder`. A folder that it ignores whole is one name."""
    options = "--others", "--ignored", "--exclude-standard", "--directory"
    return _names(_git(folder, "ls-files", "-z", *options))


def is_ignored(folder: Path) -> bool:
    """Return True if the repository that holds `folder` ignores it and tracks nothing in it."""
    real = folder.resolve()
    if repository_of(real) in (None, real):
        return False
    return bool(_git(real.parent, "check-ignore", "--", f"./{real.name}", success=(0, 1)))


def assume_unchanged(top: Path, names: Iterable[str]) -> None:
    """Have git take each of these files that it tracks as unchanged."""
    with suppress(GitError):
        tracked = sorted(set(names).intersection(tracked_names(top)))
        for start in range(0, len(tracked), _NAMES_AT_ONCE):
            some = tracked[start : start + _NAMES_AT_ONCE]
            _git(top, "update-index", "--assume-unchanged", "--", *some)


def top_of(folder: Path) -> Path:
    """Return the top of the repository that holds `folder`, or raise `GitError` with the reason."""
    return Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()


def find_commit(top: Path, ref: str) -> str | None:
    """Return the id of the commit that `ref` names, or None if the repository lacks it."""
    try:
        return _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except GitError:
        return None


def merge_base(top: Path, commit: str) -> str:
    """Return the last commit that `commit` and HEAD have in common."""
    return _git(top, "merge-base", commit, "HEAD").strip()


def changed_files(top: Path, base: str) -> dict[str, str | None]:
    """Return each file that differs from `base`, with its name there, or None if it is new."""
    listing = _git(
        top, *_DIFF, _ALL_SUBMODULES, "--find-renames", "--name-status", "-z", base, "--"
    )
    fields = iter(_names(listing))
    changed = {}
    for status in fields:
        before = next(fields)
        now = next(fields) if status.startswith("R") else before
        changed[now] = None if status == "A" else before
    return changed


def content_at(top: Path, commit: str, name: str) -> bytes:
    """Return a file as a checkout of `commit` would write it."""
    return _output(top, "cat-file", "--filters", f"{commit}:{name}")


def submodule_commit(top: Path, commit: str, name: str) -> str | None:
    """Return the commit that the submodule `name` was at in `commit`, if it was one."""
    entry = _git(top, "--literal-pathspecs", "ls-tree", commit, "--", name).split()
    return entry[2] if entry and entry[1] == "commit" else None


def diff_files(old: Path, new: Path) -> str:
    """Return a unified diff, without context, of two files that need not be in a repository."""
    arguments = (*_DIFF, *_HUNKS_ONLY, "--no-index", "--", str(old), str(new))
    return _output(old.parent, *arguments, success=(0, 1)).decode(errors="replace")


def _names(listing: str) -> list[str]:
    """Split the output of a git command that was given `-z`."""
    return listing.split("\0")[:-1]


def _git(folder: Path, *arguments: str, success: tuple[int, ...] = (0,)) -> str:
    """Run git in `folder` and return its output as text."""
    return os.fsdecode(_output(folder, *arguments, success=success))


def _output(folder: Path, *arguments: str, success: tuple[int, ...] = (0,)) -> bytes:
    """Run git in `folder` and return its output.

    An exit code outside `success` raises `GitError`.
    """
    unwanted = _REPOSITORY_VARIABLES | _FORMAT_VARIABLES
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    environment["GIT_OPTIONAL_LOCKS"] = "0"
    logger.debug("running git %s in %s", " ".join(arguments), folder)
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
    return done.stdout
