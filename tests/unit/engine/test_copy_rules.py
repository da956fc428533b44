import os
import shutil
from contextlib import closing

import pytest

from mregtest.engine.copy import contents
from mregtest.engine.copy.project_copy import ProjectCopy
from mregtest.engine.folders import SavedFolder, copy_tree
from mregtest.project.settings import Settings
from mregtest.worker.protocol.copy_paths import CopyPaths

PATHS = CopyPaths("/tmp/c", ("/home/app",), ("/home/app/.venv",))
MEBIBYTE = 1 << 20


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        ("/home/app", "/tmp/c/home/app"),
        ("/home/app/t.py::test", "/tmp/c/home/app/t.py::test"),
        ("--out=/home/app/a", "--out=/tmp/c/home/app/a"),
        ("sqlite:////home/app/db", "sqlite:////tmp/c/home/app/db"),
        ("/home/app/.venv/bin:/home/app/bin", "/home/app/.venv/bin:/tmp/c/home/app/bin"),
        ("/home/app/.venv2", "/tmp/c/home/app/.venv2"),
        ("/home/app2 /home/app.old /mnt/home/app", "/home/app2 /home/app.old /mnt/home/app"),
    ],
)
def test_paths_lead_to_the_copy_and_back(text, inside):
    assert PATHS.inside(text) == PATHS.inside(inside) == inside
    assert PATHS.outside(inside) == text


def test_the_largest_files_are_linked_until_the_rest_is_small():
    database = {"dev.db": 100 * MEBIBYTE, "small": 10}
    assert contents.too_large(database) == set()
    assert contents.too_large({**database, "huge": 5000 * MEBIBYTE}) == {"huge"}
    images = {f"image{number}": MEBIBYTE for number in range(3000)}
    assert contents.too_large({**images, "small": 10}) == set(images)


def test_a_folder_of_very_many_files_is_linked_unless_it_holds_code(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_MOST_ENTRIES_OF_DATA", 3)
    for name in ("data/{}.csv", "code/{}.py"):
        (tmp_path / name).parent.mkdir()
        for number in range(5):
            (tmp_path / name.format(number)).touch()
    found = contents.contents_of([str(tmp_path)], str(tmp_path), ())
    assert found.linked_folders == [str(tmp_path / "data")]
    assert len(found.entries) == 7


def test_without_the_right_to_link_all_of_the_project_is_copied(project, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr(os, "symlink", refuse)
    monkeypatch.setattr(contents, "_MOST_ENTRIES_OF_DATA", 1)
    monkeypatch.setattr(contents, "_MOST_COPIED_BYTES", 1)
    files = {"data/a": "a", "data/b": "b", "large": "x" * 20_000, "kept/db": "rows"}
    root = project.write(files).root
    (folder := tmp_path / "scratch/copies").mkdir(parents=True)
    settings = Settings(root=root, writable=(str(root / "kept"),))
    with closing(ProjectCopy(str(folder), settings, ())) as copy:
        assert {name: copy.at_start(root / name).read_text() for name in files} == files
        assert all(copy.at_start(root / name).is_relative_to(folder) for name in files)


def state_of(top):
    return {
        path.relative_to(top): (status.st_mode, path.is_file() and path.read_bytes())
        + (() if path.is_symlink() else (status.st_mtime_ns,))
        for path in (top, *top.rglob("*"))
        if (status := path.lstat())
    }


def rewrite_with_the_same_size_and_time(top):
    if os.name == "nt":
        pytest.skip("Windows gives no time of a file's last change")
    status = (top / "a/file").stat()
    (top / "a/file").write_text("new")
    os.utime(top / "a/file", ns=(status.st_atime_ns, status.st_mtime_ns))


def put_a_link_in_place_of_a_folder(top):
    shutil.rmtree(top / "a")
    (top / "a").symlink_to(top.parent / "other")


@pytest.mark.parametrize(
    "change",
    [
        rewrite_with_the_same_size_and_time,
        put_a_link_in_place_of_a_folder,
        lambda top: shutil.rmtree(top / "a"),
        lambda top: (top / "a").rename(top / "b"),
        lambda top: ((top / "a/new").touch(), (top / "a").chmod(0)),
        lambda top: ((top / "a/file").unlink(), (top / "a/file/deep").mkdir(parents=True)),
        lambda top: os.link(top / "a/file", top / "twin"),
    ],
)
def test_a_folder_is_reset_after_any_change(tmp_path, change):
    saved, top, other = (tmp_path / name for name in ("saved", "top", "other"))
    for folder in (saved / "a", other):
        (folder / "inner").mkdir(parents=True)
        (folder / "inner" / "deep").write_text(folder.name)
        (folder / "file").write_text("old")
    copy_tree(str(saved), str(top))
    folder, untouched = SavedFolder(str(top), str(saved)), state_of(other)
    assert not folder.differs()
    change(top)
    assert folder.differs()
    folder.reset()
    assert state_of(top) == state_of(saved) and not folder.differs()
    assert state_of(other) == untouched
