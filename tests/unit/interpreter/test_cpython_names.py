"""The table of CPython's private names agrees with this Python and with the code of the axes."""

import ast
import re
from pathlib import Path

import pytest

from mregtest import worlds
from mregtest._errors import UsageError
from mregtest.interpreter import cpython_names

# These are documented, or belong to NumPy, psycopg, pytest, setuptools, time-machine or mregtest.
NOT_IN_THE_TABLE = {
    *("_getframe", "_current_frames", "_rand", "_pytest", "_distutils_hack", "_time_machine"),
    *("_mregtest_delay", "_getters", "_ns", "_sqlite3", "_FuncPtr", "_name", "_pipeline"),
    "_T",
}
PRIVATE = re.compile(r"_[A-Za-z]\w*")


def test_this_python_has_every_name():
    missing = cpython_names.missing_names()
    assert not missing, f"this Python no longer has {', '.join(missing)}"


def test_every_private_name_that_an_axis_uses_is_in_the_table():
    used, own = set(), set()
    for path in Path(worlds.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Attribute(value=ast.Name("self"), ctx=ast.Store(), attr=name):
                    own.add(name)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    own.add(node.name)
                case ast.Attribute(attr=name) | ast.Constant(value=str(name)):
                    used.add(name)
    listed = {part for entry in cpython_names.PRIVATE_NAMES for part in re.split("[.:]", entry)}
    assert set(filter(PRIVATE.fullmatch, used)) - own - listed - NOT_IN_THE_TABLE == set()


def test_a_name_that_is_gone_is_reported(monkeypatch):
    monkeypatch.setitem(
        cpython_names.PRIVATE_NAMES, "random:_gone", (cpython_names.OLDEST, cpython_names.NEWEST)
    )
    assert cpython_names.missing_names() == ["random:_gone"]
    with pytest.raises(UsageError, match="lacks random:_gone"):
        cpython_names.lookup("random:_gone")


def test_a_name_outside_the_table_cannot_be_looked_up():
    with pytest.raises(KeyError, match="Add it there"):
        cpython_names.lookup("random:_sqrt")
