"""`mutate` replays only the tests that a verdict rests on, and loses no verdict by that."""

import re

import pytest

from support import USUAL_ISOLATION, Project, not_on_windows

needs_fork = pytest.mark.skipif(USUAL_ISOLATION == "spawn", reason="it is about fork servers")

OPTIONS = ("--operators", "drop-sort,drop-clamp", "--runs", 3)
FILES = {
    "lib.py": """
        import time
        import uuid

        def plainly(items):
            return sorted(items)

        def abroad(items):
            if time.localtime().tm_gmtoff:
                return sorted(items)
            return ["a", "b"]

        def cap(level):
            return min(level, 10)

        def stamped(items):
            return uuid.uuid4().hex, sorted(items)

        def unnoticed(items):
            return sorted(items)[0] > 0

        def double(number):
            return 2 * number
        """,
    "test_lib.py": """
        import time

        import lib

        def test_plainly():
            assert lib.plainly([2, 1]) == [1, 2]

        def test_abroad():
            assert lib.abroad(["b", "a"]) == ["a", "b"]

        def test_cap():
            assert lib.cap(10 + abs(time.localtime().tm_gmtoff)) == 10

        def test_stamped():
            assert lib.stamped([2, 1])

        def test_unnoticed():
            assert lib.unnoticed([2, 1])
        """,
    "test_other.py": """
        import lib

        def test_double():
            assert lib.double(2)
        """,
}


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("lib") / "project").write(FILES)
    project.commit()
    return project


@pytest.fixture(scope="module")
def on_demand(lib):
    return lib.run("mutate", *OPTIONS, "--no-cache", expect=1)


def test_the_verdicts_are_those_of_a_full_baseline(lib, on_demand):
    full = lib.run("mutate", *OPTIONS, "--no-cache", "--full-baseline", expect=1)
    assert on_demand.mutants == full.mutants
    assert on_demand.mutants[-1]["faced"] == {"tests": 6, "worlds": 3}
    assert on_demand.verdicts == {
        **dict.fromkeys(("plainly", "abroad", "cap", "stamped"), "flagged"),
        "unnoticed": "survived",
    }
    assert full.scenarios["test_double"]["verdict"] == "stable"


def test_the_verdicts_are_those_of_the_reference(lib, on_demand):
    assert lib.run("mutate", *OPTIONS, "--reference", expect=1).verdicts == on_demand.verdicts


def test_a_test_that_no_verdict_rests_on_has_none(on_demand):
    found = {
        name: (entry["verdict"], entry["trust"], len(entry["worlds"]))
        for name, entry in on_demand.scenarios.items()
    }
    assert found["test_plainly"] == ("stable", "trace", 3)
    assert found["test_stamped"] == ("unstable", "world", 3)
    assert found["test_double"] == (None, None, 1)
    assert "It faced 6 tests and 3 worlds." in on_demand.output
    assert "Replayed 5 of 6 tests in every world" in on_demand.output


def test_the_shards_of_an_audit_divide_the_stability_check(project):
    files = {f"test_{name}.py": f"def test_{name}(): pass" for name in "abc"}
    project.write(files | {"lib.py": FILES["lib.py"]})
    replayed = []
    for shard in (1, 2):
        scenarios = project.run("audit", "lib.py", "--runs", 2, "--shard", f"{shard}/2").scenarios
        (project.root.parent / "report.json").rename(project.root.parent / f"{shard}.json")
        replayed.append([name for name, entry in scenarios.items() if entry["verdict"]])
    assert replayed == [["test_a", "test_c"], ["test_b"]]
    merged = project.run("merge", "../1.json", "../2.json").scenarios
    assert [entry["verdict"] for entry in merged.values()] == ["stable"] * 3


def test_a_shard_with_no_mutant_runs_nothing(lib):
    lib.write({"conftest.py": "raise SystemExit('no baseline is left if this runs')"})
    lib.run("mutate", *OPTIONS, "--shard", "1/9", expect=3)
    result = lib.run("mutate", *OPTIONS, "--shard", "9/9", expect=0)
    assert (result.mutants, result.scenarios) == ([], {})


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("lib.py", "2 * number", "time.time()"),
        ("test_other.py", "lib.double(2)", "lib.double(lib.time.time())"),
    ],
)
def test_an_audit_of_a_change_replays_the_tests_that_it_bears_on(project, file, old, new):
    project.write(FILES).commit()
    project.edit(file, old, new)
    result = project.run("audit", "--since", "HEAD", "--runs", 2, expect=1)
    judged = {name: entry["causes"] for name, entry in result.scenarios.items() if entry["verdict"]}
    assert judged == {"test_double": ["clock"]}


@needs_fork
def test_a_test_that_moves_with_the_heap_is_found_once_for_all_mutants(project):
    library = """
        SEEN = []

        def address():
            return id(object())

        def note(items):
            SEEN.append(sorted(items))
        """
    tests = "import lib\ndef test_address(): lib.address()\ndef test_note(): lib.note([2, 1])"
    project.write({"lib.py": library, "test_lib.py": tests})
    result = project.run("mutate", "--operators", "drop-sort", "--runs", 2, "-v", expect=1)
    assert result.verdicts == {"note": "survived"}
    assert result.scenarios["test_address"]["trust"] == "outcome"
    assert set(re.findall(r"fork point (\w+)", result.output)) == {"warm"}


LEAVES_GLOBALS = {
    "lib.py": """
        STATE = {"calls": 0}

        def remember(items):
            STATE["deep"] = [[[{"items": sorted(items)}]]]

        def count(items):
            STATE["calls"] += 1
            return sorted(items)[0] > 0

        def recall():
            return STATE["deep"]

        """,
    "test_first.py": """
        import lib
        def test_remember(): lib.remember([2, 1])
        def test_count(): assert lib.count([2, 1])
        """,
    "test_second.py": "import lib\ndef test_recall(): assert lib.recall()",
    "test_third.py": "def test_unrelated(): pass",
}


def test_a_mutant_faces_the_tests_that_never_reach_it_as_under_the_reference(project):
    result = project.write(LEAVES_GLOBALS).run("mutate", *OPTIONS, expect=1)
    assert result.verdicts == {"remember": "flagged", "count": "survived"}
    assert project.run("mutate", *OPTIONS, "--reference", expect=1).verdicts == result.verdicts


def test_a_loop_in_a_group_does_not_cost_another_run_of_the_suite(project):
    source = """
        def climb(top):
            level = 0
            while level not in (top, 12):
                level = min(level + (3 if top < 12 else 5), top)
            return True

        def least(items):
            return sorted(items)[0]
        """
    # A mutant alone faces only the cheap tests, so the two costly ones are left to the group.
    tests = """
        import pytest, lib
        def test_short(): assert lib.climb(10) and lib.least([1, 3, 2])
        def test_far(): assert lib.climb(600_001)
        @pytest.mark.parametrize("n", range(40))
        def test_other(n): pass
        def test_last(): assert lib.climb(600_000) and lib.least([2, 1])
        """
    result = project.write({"lib.py": source, "test_lib.py": tests}).run(
        "mutate", "--operators", "drop-sort,drop-clamp", "--runs", 1, "-v", expect=0
    )
    assert result.verdicts == {"climb": "timeout", "least": "flagged"}
    assert re.findall(r"(\S+ \S+) in world 1:0: 43 tests", result.output) == ["2 mutants"]


@needs_fork
def test_a_costly_session_fixture_is_set_up_once_for_all_forks(project):
    tests = """
        import pytest, lib
        from mregtest.interpreter import real
        @pytest.fixture(scope="session")
        def table():
            real.sleep(0.2)
            return [2, 1]
        def test_first(table): assert table
        def test_plainly(table): lib.plainly(table)
        """
    project.write({"lib.py": FILES["lib.py"], "test_lib.py": tests})
    result = project.run("mutate", "--operators", "drop-sort", "--runs", 2, "-v", expect=1)
    assert result.verdicts["plainly"] == "flagged"
    assert re.search(r"1 tests, fork point warm after table", result.output)


@needs_fork
def test_a_file_with_many_mutants_at_import_is_forked_after_the_imports_before_it(project):
    rows = "".join(f"N{number} = sorted([{number}, -1])\n" for number in range(12))
    project.write(
        {
            "pkg/__init__.py": "from pkg import first, table",
            "pkg/first.py": "import json",
            "pkg/table.py": f"{rows}def head():\n    return N0, N11",
            "test_table.py": "import pkg\ndef test_head(): pkg.table.head()",
            "test_unneeded.py": "def test_nothing(): pass",
        }
    )
    result = project.run("mutate", "--operators", "drop-sort", "--runs", 1, "-vv", expect=1)
    assert [one["line"] for one in result.mutants if one["verdict"] == "flagged"] == [1, 12]
    assert f"with fork point cold at {project.root / 'pkg' / 'table.py'}" in result.output


@not_on_windows("it needs time zones")
@pytest.mark.parametrize("verdict", ["survived", "flagged"])
def test_a_mutant_at_import_faces_other_worlds(project, verdict):
    library = """
        import time
        NAMES = sorted([2, 1, 3] if time.localtime().tm_gmtoff else [1, 3, 2])
        def first(): return NAMES[0]
        """
    reads = "lib.first()" if verdict == "flagged" else "len(lib.NAMES)"
    files = {"test_a.py": "def test_first(): pass", "lib.py": library}
    project.write(files | {"test_b.py": f"import lib\ndef test_names(): {reads}"})
    result = project.run("mutate", *OPTIONS, expect=int(verdict == "survived"))
    assert result.verdicts == {"<module>": verdict}
