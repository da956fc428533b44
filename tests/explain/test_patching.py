"""A patch is printed only when the patched code is stable, and written only when asked."""

import sys

import pytest

from support import Project, files_of, not_on_windows

BUILD = """\
# coding: latin-1
import gzip, os

WORDS = {"ash", "beech", "cedar", "elm", "fir", "oak"}  # forêt
count = len([word for word in WORDS])
print(",".join(WORDS), count)
for top, folders, files in os.walk("data"):
    print(files)
print(gzip.GzipFile("out.gz", "wb").close() or open("out.gz", "rb").read())
"""
REPAIRED = (
    BUILD.replace("join(WORDS)", "join(sorted(WORDS))")
    .replace("    print(files)", "    folders.sort()\n    files.sort()\n    print(files)")
    .replace('"wb")', '"wb", mtime=0)')
)


def as_saved(text):
    return text.replace("\n", "\r\n").encode("latin-1")


@pytest.mark.thorough
def test_three_causes_in_a_command_get_one_patch_that_keeps_the_files_form(project):
    project.write({"build.py": as_saved(BUILD), "data/a": "", "data/b": ""})
    (project.root / "build.py").chmod(0o755)
    mode = (project.root / "build.py").stat().st_mode
    command = ["--", sys.executable, "build.py"]
    result = project.run("explain", "--runs", 2, "--apply", *command, expect=0)
    assert result.scenario["causes"] == ["clock", "dir-order", "hash-order"]
    assert {site["line"] for site in result.scenario["sites"]} == {6, 7, 9}
    assert (project.root / "build.py").read_bytes() == as_saved(REPAIRED)
    assert (project.root / "build.py").stat().st_mode == mode
    project.patch(result.scenario["patch"], reverse=True)
    assert (project.root / "build.py").read_bytes() == as_saved(BUILD)


def test_a_passing_test_is_explained_and_its_files_are_left_alone(project):
    source = "def tags(text):\n    return list(set(text.split()))\n"
    test = "from notes import tags\n\ndef test_tags():\n    assert len(tags('a b c d e f')) == 6\n"
    project.write({"notes/__init__.py": source, "tests/test_notes.py": test})
    entry = project.run("explain", "--runs", 2, expect=1).scenario
    assert entry["sites"][0]["stack"] == [
        {"path": "notes/__init__.py", "line": 2},
        {"path": "tests/test_notes.py", "line": 4},
    ]
    assert "+    return sorted(set(text.split()))\n" in entry["patch"]
    assert (project.root / "notes/__init__.py").read_text(encoding="utf-8") == source


NOTES = {
    "notes/__init__.py": "def unique(items):\n    return list(set(items))\n",
    "menu": "crêpe",
    "check.py": """
        from mregtest import scenario
        from notes import unique

        def load(path):
            return open(path).read()

        @scenario
        def menu():
            return load("menu"), load.__code__.co_consts.count("utf-8") and 1 / 0

        @scenario
        def letters():
            return unique("abcdefg")
        """,
    "tests/test_it.py": """
        from notes import unique

        def test_that_fails_far_from_the_patch():
            assert not unique

        def test_it():
            assert unique([1]) == [2]
        """,
}


@pytest.fixture(scope="module")
def rejected(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("notes") / "project").write(NOTES)
    before = files_of(project.root)
    result = project.run("explain", "check.py", "--runs", 2, "--apply", expect=1)
    return result.scenarios, files_of(project.root) == before


@not_on_windows("the locale is not varied")
def test_a_fix_that_does_not_work_is_neither_printed_nor_written(rejected):
    scenarios, is_unchanged = rejected
    assert (scenarios["menu"]["sites"][0]["line"], scenarios["menu"]["patch"]) == (5, None)
    assert "makes it fail" in scenarios["menu"]["reason"]
    assert is_unchanged


def test_a_test_that_failed_before_rejects_a_patch_only_if_it_reaches_it(rejected):
    scenarios, is_unchanged = rejected
    assert scenarios["letters"]["patch"] is None
    assert "is reached by tests/test_it.py::test_it, which fails" in scenarios["letters"]["reason"]
    assert is_unchanged


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("assert len(unique([1, None])) == 2", "makes tests/test_it.py::test_it fail"),
        ("assert (", "cannot be tested until pytest can collect tests/test_it.py"),
    ],
)
def test_a_test_outside_the_selection_can_reject_a_patch(project, test, reason):
    source = f"from notes import unique\ndef test_it():\n    {test}\n"
    project.write({**NOTES, "tests/test_it.py": source})
    entry = project.run("explain", "check.py:letters", "--runs", 2, "--apply", expect=1).scenario
    assert entry["patch"] is None
    assert reason in entry["reason"]
