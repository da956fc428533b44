import pytest

from mregtest.model.errors import UsageError
from mregtest.project.git import changed_lines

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
