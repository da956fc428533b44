"""The table of pytest's private names agrees with the installed pytest."""

import ast
import re
from pathlib import Path

import pytest

import mregtest
from mregtest.interpreter import pytest_names
from mregtest.interpreter.pytest_names import NEWEST, OLDEST, PRIVATE_NAMES

FOLDER = Path(mregtest.__file__).parent / "worker/drivers/pytest"
VERSION = pytest.version_tuple[:2]


def test_the_installed_pytest_has_every_name():
    missing = pytest_names.missing_names(VERSION)
    assert not missing, f"pytest {pytest.__version__} no longer has {', '.join(missing)}"


def test_the_installed_pytest_is_known():
    assert pytest_names.are_usable(VERSION), (
        f"pytest {pytest.__version__} gets the slow public path. Check that each name in "
        "pytest_names.py still does what it did, and raise NEWEST."
    )


def test_a_rewritten_assert_calls_pytest_under_the_known_name():
    assert pytest_names.ASSERT_HELPERS in globals()


@pytest.mark.parametrize("version", [(OLDEST[0], OLDEST[1] - 1), (NEWEST[0], NEWEST[1] + 1)])
def test_an_unknown_version_gets_the_public_path(version):
    assert not pytest_names.are_usable(version)


@pytest.mark.parametrize(
    "entry", ["_pytest.gone:name", "_pytest.runner:gone", "pytest:Gone.name", "pytest:Item._gone"]
)
def test_a_missing_name_is_named_and_gets_the_public_path(monkeypatch, entry):
    monkeypatch.setitem(PRIVATE_NAMES, entry, (OLDEST, NEWEST))
    assert pytest_names.missing_names(VERSION) == [entry]
    assert not pytest_names.are_usable(VERSION)


def test_only_the_private_path_imports_from_pytests_private_package():
    pattern = re.compile(r"^\s*(from|import) _pytest\b", re.MULTILINE)
    files = Path(mregtest.__file__).parent.rglob("*.py")
    importers = {file.name for file in files if pattern.search(file.read_text(encoding="utf-8"))}
    assert importers == {"private_path.py", "assertion_rewriter.py"}


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.py")), ids=lambda file: file.name)
def test_each_private_name_that_the_driver_uses_is_in_the_table(file):
    listed = {re.split("[:.]", entry)[-1] for entry in PRIVATE_NAMES}
    used = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(value=ast.Name(id="rewrite" | "runner" | "timing"), attr=name):
                used.add(name)
            case ast.Attribute(attr=name) if re.match("_[a-z]", name):
                used.add(name)
    classes = {"AssertionRewriter", "AssertionRewritingHook"}  # The table lists their members.
    assert used - classes <= listed
