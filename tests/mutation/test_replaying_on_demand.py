"""`mutate` replays only the tests that a verdict rests on, and loses no verdict by that."""

import pytest

from support import ISOLATION, Project

pytestmark = pytest.mark.skipif("spawn" in ISOLATION, reason="with no fork, all tests are replayed")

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
    assert on_demand.verdicts == {
        **dict.fromkeys(("plainly", "abroad", "cap", "stamped"), "flagged"),
        "unnoticed": "survived",
    }
    assert full.scenarios["test_double"]["verdict"] == "stable"


def test_a_test_that_no_verdict_rests_on_has_none(on_demand):
    found = {
        name: (entry["verdict"], entry["trust"], len(entry["worlds"]))
        for name, entry in on_demand.scenarios.items()
    }
    assert found["test_plainly"] == ("stable", "trace", 3)
    assert found["test_stamped"] == ("unstable", "world", 3)
    assert found["test_double"] == (None, None, 1)
    assert "Replayed 5 of 6 tests in every world" in on_demand.output


def test_a_shard_with_no_mutant_runs_nothing(lib):
    result = lib.run("mutate", *OPTIONS, "--shard", "9/9", "-vv", expect=0)
    assert (result.mutants, result.scenarios) == ([], {})
    assert "worker" not in result.output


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


def test_a_test_that_moves_with_the_heap_is_found_once_for_all_mutants(project):
    library = """
        SEEN = []

        def address():
            return id(object())

        def note(items):
            SEEN.append(sorted(items)[0] > 0)
        """
    tests = "import lib\ndef test_address(): lib.address()\ndef test_note(): lib.note([2, 1])"
    project.write({"lib.py": library, "test_lib.py": tests})
    result = project.run("mutate", "--operators", "drop-sort", "--runs", 2, "-v", expect=1)
    assert result.verdicts == {"note": "survived"}
    assert result.scenarios["test_address"]["trust"] == "outcome"
    assert "fork point never" not in result.output
