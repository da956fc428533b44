"""The undo log and the guard, on real files."""

import os
import shutil

import pytest

from mregtest.engine.protection.guard import Guard
from mregtest.engine.protection.undo import UndoLog
from mregtest.model.access import Access, BaselineWrites
from support import tree_of


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "home"
    (folder / "notes" / "old").mkdir(parents=True)
    (folder / "notes" / "old" / "a.txt").write_text("a")
    (folder / "b.txt").write_text("b")
    (folder / "b.txt").chmod(0o640)
    (folder / "link").symlink_to("b.txt")
    (tmp_path / "own").mkdir()
    return folder


def guard_for(home, *, is_mutant=False, is_alone=True, writes=None, stopped=None):
    return Guard(
        own_folders=(f"{home.parent / 'own'}{os.sep}",),
        undo=UndoLog(str(home.parent / "undo")),
        baseline_writes=writes or BaselineWrites(),
        is_mutant=is_mutant,
        become_alone=lambda: is_alone,
        position=lambda: 3,
        on_shared=lambda: None,
        stop_run=lambda: stopped.append(True),
    )


def announce(guard, action, path, source=""):
    return guard.check(Access(action, str(path), str(source)))


def make_a_mess(guard, home):
    announce(guard, "write", home / "b.txt")
    (home / "b.txt").write_text("changed")
    (home / "b.txt").chmod(0o400)
    announce(guard, "remove", home / "link")
    (home / "link").unlink()
    announce(guard, "create", home / "link")
    (home / "link").mkdir()
    announce(guard, "move", home / "moved", home / "notes")
    (home / "notes").rename(home / "moved")
    announce(guard, "create", home / "notes")
    (home / "notes").symlink_to("moved")


def test_writes_removals_and_moves_are_undone(home):
    before, guard = tree_of(home), guard_for(home)
    make_a_mess(guard, home)
    assert tree_of(home) != before
    guard.undo.restore()
    assert tree_of(home) == before
    assert not (home.parent / "undo").exists()


def test_another_process_finishes_from_the_log_even_if_its_last_line_is_cut(home):
    before, guard = tree_of(home), guard_for(home)
    make_a_mess(guard, home)
    with (home.parent / "undo" / "log").open("a") as log:
        log.write('["original", "/half')
    UndoLog.load(guard.undo.folder).restore()
    assert tree_of(home) == before


def test_a_lost_copy_is_an_error_and_never_removes_the_users_file(home):
    guard = guard_for(home)
    announce(guard, "write", home / "b.txt")
    shutil.rmtree(guard.undo.folder)
    with pytest.raises(FileNotFoundError):
        guard.undo.restore()
    assert (home / "b.txt").read_text() == "b"


def test_a_write_through_a_hard_link_in_the_runs_own_folder_is_undone(home):
    guard, link = guard_for(home), home.parent / "own" / "hard"
    announce(guard, "link", link, home / "b.txt")
    link.hardlink_to(home / "b.txt")
    announce(guard, "write", link)
    link.write_text("changed")
    guard.undo.restore()
    assert (home / "b.txt").read_text() == "b"


def test_the_users_file_in_a_folder_that_the_run_made_stays(home):
    guard = guard_for(home)
    announce(guard, "create", home / "out")
    (home / "out").mkdir()
    (home / "out" / "mine.txt").write_text("mine")
    guard.undo.restore()
    assert (home / "out" / "mine.txt").read_text() == "mine"


@pytest.mark.parametrize("run_writes_again", [False, True])
def test_an_edit_after_the_run_finished_with_a_file_stays(home, run_writes_again):
    guard, path = guard_for(home), home / "b.txt"
    announce(guard, "write", path)
    path.write_text("the run's")
    guard.undo.note_finished(str(path))
    path.write_text("the user's own")
    if run_writes_again:
        announce(guard, "write", path)
        path.write_text("the run's")
    guard.undo.restore()
    assert path.read_text() == "the user's own"


def test_a_run_beside_others_is_stopped_before_its_first_change(home):
    stopped = []
    guard = guard_for(home, is_alone=False, stopped=stopped)
    assert announce(guard, "write", home.parent / "own" / "x") == []
    assert announce(guard, "create", home / "notes") == []  # It exists, so nothing changes.
    assert announce(guard, "remove", home / "missing") == []
    assert not stopped
    assert announce(guard, "write", home / "b.txt") is None
    assert stopped
    assert guard.must_run_alone


def test_a_mutant_writes_only_where_an_unmutated_run_did(home):
    writes = BaselineWrites()
    baseline = guard_for(home, writes=writes)
    announce(baseline, "write", home / "b.txt")
    announce(baseline, "write", home / "notes" / "tmp123")
    mutant = guard_for(home, is_mutant=True, writes=writes)
    assert announce(mutant, "remove", home / "b.txt")
    assert announce(mutant, "write", home / "notes" / "tmp456")
    assert not mutant.refused
    assert announce(mutant, "write", home / "notes" / "old" / "a.txt") is None
    assert announce(mutant, "write", home / "new.txt") is None
    assert mutant.refused == {3: str(home / "notes" / "old" / "a.txt")}
