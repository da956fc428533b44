"""Which files count as the project's."""

from pathlib import Path

import pytest

from mregtest.project.git import GitError
from mregtest.project.listing import project_files
from support import Project


def git(folder, *arguments):
    Project(folder).git(*arguments)


def write(folder: Path, *names: str, text: str = "") -> None:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def repository(folder: Path, *tracked: str, ignore: str = ".env\n") -> Path:
    write(folder, *tracked)
    write(folder, ".gitignore", text=ignore)
    git(folder, "init")
    git(folder, "add", "--force", ".gitignore", *tracked)
    git(folder, "commit", "--message", "Start")
    return folder


def listed(root: Path) -> list[str]:
    return [path.relative_to(root).as_posix() for path in project_files(root)]


def test_a_repository_gives_tracked_and_unignored_files_that_exist(tmp_path):
    repository(tmp_path, "a.py", "gone.py", "node_modules/kept.js", "forced/.env")
    (tmp_path / "gone.py").unlink()
    write(tmp_path, "new é.txt", ".env", "__pycache__/a.pyc", "env/pyvenv.cfg", "env/lib/b.py")
    expected = [".gitignore", "a.py", "forced/.env", "new é.txt", "node_modules/kept.js"]
    assert listed(tmp_path) == expected


def test_submodules_and_nested_repositories_follow_their_own_ignore_files(tmp_path):
    repository(tmp_path / "sub", "s.py", ignore="key\n")
    repository(tmp_path / "absent", "gone.py")
    repository(tmp_path, "a.py")
    git(tmp_path, "add", "sub", "absent")
    (tmp_path / "absent").rename(tmp_path / ".git" / "absent")
    (tmp_path / "absent").mkdir()
    repository(tmp_path / "nested", "n.py")
    write(tmp_path, "sub/key", "sub/new.py", "nested/.env")
    names = [name for name in listed(tmp_path) if not name.endswith(".gitignore")]
    assert names == ["a.py", "nested/n.py", "sub/new.py", "sub/s.py"]


@pytest.mark.parametrize("ignore", [None, "*\n", "outer/\n"])
def test_without_a_repository_of_its_own_only_tools_folders_are_left_out(tmp_path, ignore):
    if ignore:
        repository(tmp_path, ignore=ignore)
    root = tmp_path / "outer" / "project"
    write(root, ".github/ci.yml", "a.py", "my.tox/b.py", "venv/c.py")
    write(root, ".tox/d.py", "pkg/__pycache__/a.pyc", ".mregtest/db", "e/pyvenv.cfg", "e/f.py")
    assert listed(root) == [".github/ci.yml", "a.py", "my.tox/b.py", "venv/c.py"]


def test_a_subfolder_is_listed_the_same_inside_a_hook(tmp_path, monkeypatch):
    repository(tmp_path, "top.py", "app/a.py")
    write(tmp_path, "app/.env", "app/new.py")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert listed(tmp_path / "app") == ["a.py", "new.py"]


def test_links_are_followed_but_not_in_a_loop_or_to_ignored_files(tmp_path):
    root = repository(tmp_path / "project", "pkg/a.py", ignore="private/\n")
    write(tmp_path, "data/rows.csv", "project/private/key")
    links = {"data": "../data", "pkg/up": "..", "pkg/here": ".", "keys": "private", "dead": "none"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert listed(root) == [".gitignore", "data/rows.csv", "pkg/a.py"]


def test_a_repository_that_git_cannot_read_is_an_error(tmp_path, monkeypatch):
    repository(tmp_path, "a.py")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(GitError, match="Install it"):
        project_files(tmp_path)
