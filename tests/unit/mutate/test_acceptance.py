"""An accepted miss follows its code, and no other code inherits it."""

import re

import pytest

from mregtest.mutants.mutant import Span
from mregtest.mutants.source_map import SourceMap
from mregtest.mutate.accepted_matching import Accepted, match_accepted, surroundings_of

LOGGED = 'logging.debug("%s", sorted(items))'
BEFORE = f"def report(items):\n    {LOGGED}\n    return len(items)\n"


def mutants_of(source, path="lib.py"):
    """A mutant for each sort, with its line as its id."""
    source_map, function = SourceMap(path, source), re.search(r"def (\w+)", source)[1]
    return [
        Accepted(
            *(path, function, "drop-sort", str(line), found[0], "list", ""),
            surroundings_of(source_map, Span(line, found.start(), line, found.end()), found[0]),
        )
        for line, text in enumerate(source_map.lines, 1)
        for found in re.finditer(r"sorted\(\w+\)", text)
    ]


def before_it(statement):
    return BEFORE.replace(LOGGED, f"{statement}\n    {LOGGED}")


@pytest.mark.parametrize(
    ("source", "path", "sure", "unsure"),
    [
        (BEFORE, "lib.py", ["2"], []),
        (BEFORE.replace("items", "names"), "lib.py", ["2"], []),
        (BEFORE.replace("report", "summary"), "lib.py", ["2"], []),
        (BEFORE, "core.py", ["2"], []),
        (BEFORE.replace('"%s"', '"got %s"'), "lib.py", ["2"], []),
        (before_it("print(1)"), "lib.py", ["3"], []),
        (before_it("save(repr(sorted(items)))"), "lib.py", ["3"], []),
        (before_it(LOGGED), "lib.py", [], ["2", "3"]),
        (before_it("print(1)").replace("items", "names"), "lib.py", [], ["3"]),
        (BEFORE.replace(LOGGED, "items = sorted(items)"), "lib.py", [], ["2"]),
    ],
)
def test_which_mutant_an_entry_stands_for(source, path, sure, unsure):
    matches = match_accepted(mutants_of(BEFORE), mutants_of(source, path), lambda entry: True)
    assert (list(matches.sure), list(matches.unsure)) == (sure, unsure)


def test_a_copy_of_a_function_inherits_nothing():
    mutants = mutants_of(BEFORE) + mutants_of("\n\n" + BEFORE, "copy.py")
    assert list(match_accepted(mutants[:1], mutants, lambda entry: True).sure) == ["2"]
    assert not match_accepted(mutants[:1], mutants[1:], lambda entry: False).sure
