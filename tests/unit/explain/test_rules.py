"""The rules behind sites and patches that need no process."""

import ast
from collections import namedtuple
from datetime import date
from enum import Enum
from os.path import realpath

import pytest

from mregtest.explain.flow import stacks_of_difference
from mregtest.explain.in_worker.received_values import received_in
from mregtest.explain.in_worker.sort_keys import sort_keys
from mregtest.explain.ownership import is_project_file
from mregtest.explain.sites import SourceLine

Colour = Enum("Colour", "RED BLUE")
Pair = namedtuple("Pair", "left right")


class Thing:
    def __init__(self, **attributes):
        vars(self).update(attributes)


@pytest.mark.parametrize(
    ("members", "keys"),
    [
        (["b", "a"], ["", "repr"]),
        ([(1, None), (1, "a")], ["repr"]),
        ([date(2020, 1, 1), date(2021, 1, 1)], [""]),
        ([Pair("a", Thing()), Pair("b", Thing())], [""]),
        ([("a", Thing()), ("a", Thing())], []),
        ([frozenset("ab"), frozenset("c")], ["sorted"]),
        ([frozenset([Thing()]), frozenset([Thing()])], []),
        ([*Colour], ["lambda member: member.name"]),
        ([Thing, Pair], ["lambda member: member.__name__"]),
        ([lambda: 1, lambda: 2], []),
        ([Thing(kind="x", tag="a"), Thing(kind="x", tag="b")], ["lambda member: member.tag"]),
        ([Thing(number=1), Thing(number=2)], []),
        ([Thing(label=repr(thing)) for thing in (Thing(), Thing())], []),
        ([1, Thing()], []),
    ],
)
def test_the_keys_that_could_sort_a_set(members, keys):
    assert [*sort_keys(members)] == keys


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("def f(self, a, /, b, *, c): return 1 in a", {"a", "b", "c"}),
        ("def f(a, b, c, d): a.add(1); b |= {1}; return c <= {1}", {"d"}),
        ("def f(a: set[str], b: 'typing.FrozenSet', c: list[set], d: Settings): ...", {"c", "d"}),
        ("class C:\n def f(self, a): self.a = a; self.b = set(a)", {"self.a"}),
        ("class C:\n def f(self, a): self.a = a\n def g(self): self.a.add(1)", set()),
        ("class C:\n def f(self, a): self.a = a\n def g(self): self.a = set()", set()),
    ],
)
def test_what_a_caller_could_supply_as_a_list(source, names):
    assert received_in(ast.parse(source).body[0]) == names


@pytest.mark.parametrize(
    ("path", "is_own"),
    [
        ("project/shop/orders.py", True),
        ("project/vendor/copied.py", True),
        ("project/vendor/tally/core.py", False),
        ("project/.venv/lib/python3.11/site-packages/tally.py", False),
        ("elsewhere/tally.py", False),
    ],
)
def test_only_the_projects_own_files_may_be_written(project, path, is_own):
    project.write({"vendor/tally-1.dist-info/RECORD": "tally/core.py,,\n", f"../{path}": ""})
    assert is_project_file(realpath(project.root.parent / path), project.root) is is_own


def test_a_line_whose_callers_were_never_noted_is_still_a_site():
    def notes(value):
        execution = {"kind": "execution", "place": ["race.py", 7, ""], "number": 1, "since": 0}
        return [{**execution, "inputs": {}, "outputs": {"total": value}}]

    assert stacks_of_difference(notes("s1"), notes("s2"), paths=False) == [
        (SourceLine(realpath("race.py"), 7),)
    ]
