"""After any drawn edit, a run with the cache says what a run without it says."""

import random

import pytest

# With the sort dropped, each order gives another verdict or another trace. The baseline's trace is
# the same for all, and its probes are the same for all but the last.
SURVIVES, CAUGHT, CAUGHT_OTHERWISE, INERT = ORDERS = ["acb", "bac", "cab", "abc"]

PACKAGE = """
DEFAULT = {constant!r}

def fallback():
    return {function!r}

def of_function(items):
    return "a" if sorted(items)[1] == "b" else fallback()[0]

def of_constant():
    return sorted(DEFAULT)[0]

def of_test(items):
    return sorted(items)[0]

def of_listed(items):
    return sorted(items)[0]

def of_ignored(items):
    return sorted(items)[0]

def of_variable(items):
    return sorted(items)[0]

def of_outside(items):
    return sorted(items)[0]
"""
TESTS = """
import os
import pathlib
import lib

def test_function():
    assert lib.of_function("acb") == "a"

def test_constant():
    assert lib.of_constant() == "a"

def test_first():
    assert lib.of_test({test!r}) == "a"

def test_second():
    assert lib.of_test("bac") == "a"

def test_listed():
    assert lib.of_listed(pathlib.Path("page_cache/listed.txt").read_text()) == "a"

def test_ignored():
    assert lib.of_ignored(os.read(os.open("ignored.txt", os.O_RDONLY), 9).decode()) == "a"

def test_variable():
    assert lib.of_variable(os.environ["ITEMS"]) == "a"

def test_outside():
    assert lib.of_outside(pathlib.Path("../outside.txt").read_text()) == "a"
"""
INPUTS = ["function", "constant", "test", "listed", "ignored", "variable", "outside"]


def write(project, orders):
    """Write only what differs, so that an edit to one input leaves the others' times alone."""
    files = {
        "pyproject.toml": "[tool.mregtest]\npackages = 'lib.py'\noperators = 'drop-sort'\n",
        ".gitignore": "ignored.txt\n",
        "lib.py": PACKAGE.format(**orders),
        "test_lib.py": TESTS.format(**orders),
        "page_cache/listed.txt": orders["listed"],
        "ignored.txt": orders["ignored"],
        "../outside.txt": orders["outside"],
    }
    for name, text in files.items():
        path = project.root / name
        if not path.exists() or path.read_bytes() != text.encode():
            project.write({name: text.encode()})


def mutate(project, orders, *arguments):
    write(project, orders)
    return project.run("mutate", *arguments, env={"ITEMS": orders["variable"]})


def test_the_cache_changes_no_entry_when_misses_become_catches(project):
    """Each input bears on one mutant and is edited once, so one uncached run checks every edit."""
    generator = random.Random(0)
    orders = dict.fromkeys(INPUTS, SURVIVES)
    write(project, orders)
    project.commit()
    mutate(project, orders, "--runs", 1)
    cached = {}
    for name in generator.sample(INPUTS, len(INPUTS)):
        orders[name] = generator.choice([CAUGHT, CAUGHT_OTHERWISE])
        entries = mutate(project, orders, "--runs", 1).mutants
        cached |= {entry["id"]: entry for entry in entries if entry["function"] == f"of_{name}"}
    uncached = mutate(project, orders, "--runs", 1, "--no-cache")
    assert set(uncached.verdicts.values()) == {"flagged"}
    assert cached == {entry["id"]: entry for entry in uncached.mutants}


@pytest.mark.parametrize(
    ("seed", "edits"),
    [(0, 3), *(pytest.param(seed, 10, marks=pytest.mark.thorough) for seed in range(1, 5))],
)
def test_the_cache_changes_no_report_after_any_edits(project, seed, edits):
    generator = random.Random(seed)
    orders = {name: generator.choice(ORDERS) for name in INPUTS}
    write(project, orders)
    project.commit()
    mutate(project, orders, "--runs", 2)
    for name in generator.choices(INPUTS, k=edits):
        orders[name] = generator.choice([order for order in ORDERS if order != orders[name]])
        cached = mutate(project, orders, "--runs", 2)
        uncached = mutate(project, orders, "--runs", 2, "--no-cache")
        assert cached.mutants == uncached.mutants, f"after {name} became {orders[name]}"
        assert (cached.code, cached.scenarios) == (uncached.code, uncached.scenarios)
