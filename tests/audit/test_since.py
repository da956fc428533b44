import pytest

from mregtest._errors import UsageError
from mregtest.project.git import checkout_of
from mregtest.project.since import WHOLE_FILE, changed_lines
from support import Project

CLAMP = "def fresh(load):\n    return min(load, 7)\n"


def test_only_lines_that_changed_since_the_merge_base_are_mutated(limits):
    limits.commit()
    limits.git("branch", "feature")
    limits.edit("limits/__init__.py", "load, 2", "load, 3")
    limits.commit()
    limits.git("tag", "trunk")
    limits.git("switch", "-q", "feature")
    assert limits.run("mutate", "--since", "trunk", expect=0).mutants == []

    limits.edit("limits/__init__.py", "40", "41")
    limits.commit()
    limits.edit("limits/__init__.py", "doubled, 9", "doubled, 8")
    limits.write({"limits/new é.py": CLAMP})
    result = limits.run("mutate", "--since", "trunk", expect=1)
    assert result.verdicts == {"cap": "flagged", "width": "flagged", "fresh": "unreached"}


def test_a_moved_file_has_changed_only_where_it_was_edited(limits):
    limits.commit()
    limits.git("config", "diff.interHunkContext", "20")
    limits.git("config", "color.ui", "always")
    limits.git("mv", "limits/__init__.py", "limits/[core].py")
    limits.edit("limits/[core].py", "40", "41")
    limits.edit("limits/[core].py", "    doubled = 2 * load\n", "")
    file = limits.root / "limits/[core].py"
    found = changed_lines(limits.root / "limits", "HEAD", [file, limits.root / "scenarios.py"])
    assert found == {file: [range(2, 3), range(9, 11)]}


def test_what_git_cannot_answer_is_refused(limits, tmp_path):
    with pytest.raises(UsageError, match="needs git and a repository"):
        changed_lines(limits.root, "HEAD", [])
    limits.commit()
    for ref in ("nowhere", "--output=file"):
        with pytest.raises(UsageError, match="no such commit"):
            changed_lines(limits.root, ref, [])
    with pytest.raises(UsageError, match="outside"):
        changed_lines(limits.root, "HEAD", [tmp_path / "installed.py"])


def test_a_project_that_git_ignores_is_refused(project):
    project.write({".gitignore": "app/", "app/a.py": CLAMP}).commit()
    with pytest.raises(UsageError, match="which git ignores"):
        changed_lines(project.root / "app", "HEAD", [project.root / "app/a.py"])


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (b"a\rb\rc\r", b"a\rb\rC\r", [range(3, 4)]),
        (b"a\rb\nc\nd\n", b"a\rb\nC\nd\n", [range(3, 4)]),
        (b"a\nb\nc", b"a\r\nB\r\nc\r\n", [range(2, 3)]),
        (b"a\x0c\x85\nb\n", b"a\x0c\x85\nB\n", [range(2, 3)]),
        (b"a\nb\n", b"a\rb\r", None),
    ],
)
def test_lines_are_counted_as_python_counts_them(project, before, after, expected):
    file = project.root / "a.py"
    project.write({"a.py": before}).commit()
    project.write({"a.py": after})
    assert changed_lines(project.root, "HEAD", [file]).get(file) == expected


def test_a_submodule_is_compared_with_its_earlier_commit_whatever_the_config(project):
    library = Project(project.root / "lib").write({"a.py": "1\n2\n3\n", "same.py": "1\n"})
    library.commit()
    modules = '[submodule "lib"]\npath = lib\nurl = ./lib\nignore = all\n'
    project.git("init", "-q")
    project.git("add", "lib")
    project.write({".gitmodules": modules}).commit()
    files = [library.root / name for name in ("a.py", "same.py")]
    assert changed_lines(project.root, "HEAD", files) == {}

    library.edit("a.py", "1", "one")
    library.commit()
    library.edit("a.py", "3", "three")
    library.write({"new.py": "1\n"})
    nested = Project(project.root / "nested").write({"b.py": "1\n"})
    assert checkout_of(project.root, apart_from=[nested.root / "b.py"]).dirty
    nested.commit()
    files += [library.root / "new.py", nested.root / "b.py"]
    assert changed_lines(project.root, "HEAD", files) == {
        library.root / "a.py": [range(1, 2), range(3, 4)],
        library.root / "new.py": [WHOLE_FILE],
        nested.root / "b.py": [WHOLE_FILE],
    }


def test_the_hook_of_a_linked_worktree_sees_only_what_changed(project, tmp_path, monkeypatch):
    project.write({"app/a.py": "1\n2\n", "app/same.py": "1\n"}).commit()
    project.git("worktree", "add", "-q", tmp_path / "linked")
    app = Project(tmp_path / "linked/app").write({"a.py": "1\ntwo\n"}).root
    monkeypatch.setenv("GIT_DIR", str(project.root / ".git/worktrees/linked"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.root / ".git/worktrees/linked/index"))
    found = changed_lines(app, "HEAD", [app / "a.py", app / "same.py"])
    assert found == {app / "a.py": [range(2, 3)]}
