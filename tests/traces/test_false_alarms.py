"""What a package does only the first time, or whenever the collector runs, is no difference."""

import pytest

PACKAGE = """
    def __getattr__(name):
        if name != "LIMIT":
            raise AttributeError(name)
        globals()[name] = 8
        return 8

    class Symbol:
        known = {}

        def __new__(cls, name):
            return cls.known.setdefault(name, super().__new__(cls))

        def __init__(self, name):
            self.name = name

    class Serial(int):
        count = 0

        def __new__(cls):
            Serial.count += 1
            return super().__new__(cls, Serial.count)

        def __init__(self):
            pass
    """
TESTS = """
    import lib

    def test_lazy_name():
        assert lib.LIMIT == 8

    def test_interned():
        assert lib.Symbol("a") is lib.Symbol("a")

    def test_counted():
        assert lib.Serial()
    """


def test_lazy_names_and_interned_objects_are_stable_and_a_counter_is_not(project):
    project.write({"lib/__init__.py": PACKAGE, "lib/test_lib.py": TESTS})
    found = project.run("replay", "pytest", "--runs", 2, expect=1).scenarios
    failing = [name for name, entry in found.items() if entry["verdict"] != "stable"]
    assert failing == ["test_counted"]
    assert len(found) == 3


FIXTURES_PACKAGE = """
    import time

    class Node:
        def __init__(self, child=None):
            self.child = child

    def opened(name):
        return Node(Node(Node(Node(sorted([name, "b", "a"])))))

    def same(value):
        return value

    def now():
        return time.time()
    """
CONFTEST = """
    import lib, pytest

    def pytest_runtest_setup():
        print(lib.same("before the fixtures"))

    @pytest.fixture(scope="session", autouse=True)
    def server():
        print("starting")
        yield lib.opened("server")
        print(lib.same("stopping"))
    """
FIXTURES_TESTS = """
    import unittest
    import lib, pytest

    @pytest.fixture(scope="module", params=["x", "y"])
    def kind(request):
        yield lib.same(request.param)
        lib.same("done")

    @pytest.fixture(scope="module")
    def table(request):
        request.getfixturevalue("index")
        return lib.opened("table")

    @pytest.fixture(scope="module")
    def index():
        return lib.same("index")

    @pytest.fixture(scope="module")
    def started():
        return lib.now()

    def test_first(server):
        assert lib.same(server)

    def test_kinds(kind, table):
        assert lib.same(table)

    def test_reads_the_clock(started):
        assert started

    class TestLast(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.node = lib.opened("class")

        def test_last(self):
            assert lib.same(self.node)
    """


@pytest.fixture
def with_wide_fixtures(project):
    return project.write(
        {"lib.py": FIXTURES_PACKAGE, "conftest.py": CONFTEST, "test_lib.py": FIXTURES_TESTS}
    )


def test_a_fixture_that_is_set_up_once_is_no_state_leak(with_wide_fixtures):
    result = with_wide_fixtures.run("mutate", "--runs", 2, "--full-baseline")
    assert {name: entry["trust"] for name, entry in result.scenarios.items()} == {
        "test_first": "trace",
        "test_kinds[x]": "trace",
        "test_kinds[y]": "trace",
        "test_reads_the_clock": "world",
        "test_last": "trace",
    }


def test_a_mutant_that_shows_only_in_a_wide_fixture_is_flagged(project):
    tests = """
        import lib, pytest

        @pytest.fixture(scope="session")
        def ranked():
            return lib.ranked([2, 1])

        def test_one(ranked):
            assert ranked

        def test_two(ranked):
            assert ranked
        """
    project.write({"lib.py": "def ranked(items):\n    return sorted(items)\n", "test_it.py": tests})
    result = project.run("mutate", "--operators", "drop-sort", "--runs", 2, expect=0)
    (mutant,) = result.mutants
    assert (mutant["by"], mutant["divergence"]["field"]) == (
        "test_it.py::test_one",
        "return.ranked[0]",
    )


def test_a_test_that_uses_up_its_parameters_is_no_state_leak(project):
    package = """
        SEEN = []

        def ranked(items):
            return sorted(items)

        def seen(item):
            SEEN.append(item)
            return len(SEEN)
        """
    tests = """
        import io, types
        import lib, pytest

        @pytest.mark.parametrize("case", [[iter("ba")], [io.StringIO("a")]], ids=["iter", "io"])
        def test_consumes(case):
            assert lib.ranked(case[0])

        @pytest.mark.parametrize("box", [types.SimpleNamespace(count=0)])
        def test_changes(box):
            box.count += 1
            assert lib.ranked([box.count]) == [1]

        @pytest.mark.parametrize("items", [[1]])
        def test_leaks(items):
            assert lib.seen(items.pop())
        """
    project.write({"lib.py": package, "test_lib.py": tests})
    found = project.run("replay", "pytest", "--runs", 2, expect=1).scenarios
    assert {name: entry["verdict"] for name, entry in found.items()} == {
        "test_consumes[iter]": "stable",
        "test_consumes[io]": "stable",
        "test_changes[box0]": "stable",
        "test_leaks[items0]": "state-leak",
    }


def test_what_only_the_first_run_does_is_no_state_leak_unless_it_changes_a_result(project):
    library = """
        from functools import cached_property

        class Table:
            reads = 0

            @cached_property
            def names(self):
                return ["a"]

            @cached_property
            def counted(self):
                self.reads += 1
                return self.reads

        SHARED, COUNTING = Table(), Table()

        def shared():
            return SHARED

        def counted():
            return COUNTING.counted

        def greet():
            print("before")
            import banner
            print("after")

        def count():
            import other_banner
            other_banner.calls += 1
            print(other_banner.calls)
        """
    tests = """
        import lib
        def test_cached(): assert lib.shared().names
        def test_counted(): assert lib.counted()
        def test_greet(): lib.greet()
        def test_count(): lib.count()
        """
    banner = "print('loaded')\nimport json.tool\nprint('still loading')\ncalls = 0"
    files = {"banner.py": banner, "other_banner.py": banner}
    project.write(files | {"lib.py": library, "test_lib.py": tests})
    result = project.run("replay", "pytest", "--runs", 2, expect=1)
    assert {name: entry["verdict"] for name, entry in result.scenarios.items()} == {
        "test_cached": "stable",
        "test_counted": "stable",
        "test_greet": "stable",
        "test_count": "state-leak",
    }


def test_a_tests_own_callback_for_the_collector_is_no_output(project):
    library = """
        def pairs(count, hear):
            found = [[n, n] for n in range(count)]
            hear(len(found))
            return count
        """
    tests = """
        import gc, lib
        def note(phase, info): pass
        def hear(count): pass
        def test_pairs():
            gc.callbacks.append(note)
            lib.pairs(5000, hear)
            assert gc.callbacks.pop() is note
        """
    project.write({"lib.py": library, "test_lib.py": tests})
    project.run("record", "pytest", "--runs", 4, expect=0)
    project.edit("lib.py", "hear(len(found))", "hear(0)")
    changed = project.run("replay", "pytest", "--runs", 1, expect=1).scenarios["test_pairs"]
    assert changed["divergence"]["field"] == "call.hear.count"
