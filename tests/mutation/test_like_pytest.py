"""A test passes or fails under a mutant just as it would under plain pytest."""

import sys

import pytest

PACKAGE = """
    def warns(): return sorted([2, 1])
    def warns_by_mark(): return sorted([2, 1])
    def logs_badly(): return sorted([2, 1])
    def fails_in_a_finaliser(): return sorted([2, 1])
    def fails_in_a_thread(): return sorted([2, 1])
    def fails_in_teardown(): return sorted([2, 1])
    def fails_in_a_subtest(): return sorted([2, 1])
    def asks_for_caplog(): return sorted([2, 1])
    def becomes_an_expected_failure(): return sorted([2, 1])
    def asks_the_collector(): return sorted([2, 1])
    def warns_harmlessly(): return sorted([2, 1])
    """
TESTS = """
    import gc, logging, threading, unittest, warnings
    import pytest
    import shelf

    def is_mutant(function):
        return function() != [1, 2]

    def test_warns():
        if is_mutant(shelf.warns):
            warnings.warn("old", DeprecationWarning)

    @pytest.mark.filterwarnings("error::FutureWarning")
    def test_warns_by_mark():
        if is_mutant(shelf.warns_by_mark):
            warnings.warn("new", FutureWarning)

    def test_warns_harmlessly():
        if is_mutant(shelf.warns_harmlessly):
            warnings.warn("new", FutureWarning)

    def test_logs():
        if is_mutant(shelf.logs_badly):
            logging.getLogger("shelf").warning("%d", "text")

    def test_finaliser():
        class Doomed:
            def __del__(self):
                assert not is_mutant(shelf.fails_in_a_finaliser)
        Doomed()

    def test_thread():
        thread = threading.Thread(target=lambda: 1 / (not is_mutant(shelf.fails_in_a_thread)))
        thread.start()
        thread.join()

    @pytest.fixture
    def checked_afterwards():
        yield
        assert not is_mutant(shelf.fails_in_teardown)

    def test_teardown(checked_afterwards):
        pass

    class Cases(unittest.TestCase):
        def test_subtest(self):
            with self.subTest():
                self.assertFalse(is_mutant(shelf.fails_in_a_subtest))

    def test_caplog(request):
        caplog = request.getfixturevalue("caplog")
        logging.getLogger("shelf").warning("%s", shelf.asks_for_caplog())
        assert caplog.messages == ["[1, 2]"]

    HOLDER = [object()]

    def test_collector():
        holders = gc.get_referrers(HOLDER[0])
        assert not any(one is HOLDER for one in holders) or not is_mutant(shelf.asks_the_collector)

    def test_expected_failure(request):
        if is_mutant(shelf.becomes_an_expected_failure):
            request.applymarker(pytest.mark.xfail)
            raise ValueError
    """


def test_every_way_of_failing_counts(project):
    project.write(
        {
            "pytest.ini": "[pytest]\nfilterwarnings =\n error\n ignore::FutureWarning\n",
            "shelf.py": PACKAGE,
            "test_shelf.py": TESTS,
        }
    )
    options = ["--operators", "drop-sort", "--oracle", "assertions", "--runs", 1]
    verdicts = project.run("mutate", "shelf.py", *options).verdicts
    assert len(verdicts) == 11
    assert {name: verdict for name, verdict in verdicts.items() if verdict != "flagged"} == {
        "becomes_an_expected_failure": "survived",
        "warns_harmlessly": "survived",
    }


# Since this plugin has a hook for encoding, each worker loads it before it starts pytest.
FUTURE_PYTEST = """
    import mregtest
    import pytest

    pytest.version_tuple = (99, 0, 0)

    @mregtest.hookimpl
    def mregtest_encode(value):
        return None
    """
TESTS_FOR_ANY_PYTEST = """
    import pytest
    import shelf

    def test_asserts_are_not_rewritten():
        assert "@pytest_ar" not in globals()

    def test_assertion():
        assert shelf.asserted() == [1, 2]

    def test_output():
        shelf.printed()

    def test_nothing_checked():
        shelf.counted()

    def test_folder(tmp_path):
        assert shelf.same(tmp_path.name) == "test_folder0"

    class TestInstance:
        def test_is_new(self):
            assert not vars(self)
            self.used = True
    """


def test_an_unknown_pytest_gives_the_same_verdicts_by_the_public_path(project):
    project.write(
        {
            "pyproject.toml": "",
            "future.py": FUTURE_PYTEST,
            "test_shelf.py": TESTS_FOR_ANY_PYTEST,
            "shelf.py": """
                def asserted(): return sorted([2, 1])
                def printed(): print(*sorted([2, 1]))
                def counted(): low, high = sorted([2, 1]); return low + high
                def unused(): return sorted([2, 1])
                def same(value): return value
                """,
        }
    )
    options = ["--operators", "drop-sort", "--runs", 2, "--plugin", "future.py"]
    result = project.run("mutate", "shelf.py", *options)
    assert [entry["reason"] for entry in result.report["scenarios"]] == [None] * 6
    assert result.verdicts == {
        "asserted": "flagged",
        "printed": "flagged",
        "counted": "survived",
        "unused": "unreached",
    }


CHILD = """
import os, sys
sys.path.append(os.getcwd())
import shelf
assert getattr(shelf, sys.argv[1])() == [1, 2]
print(__name__, sys.argv, sys.path, sys.flags, sys.warnoptions)
"""
WAYS = {
    "code": ["-I", "-c", CHILD],
    "joined": ["-Werror", f"-ESc{CHILD}"],
    "module": ["-E", "-W", "error", "-m", "app"],
    "script": ["-S", "-E", "app/__main__.py"],
    "folder": ["-I", "-S", "app"],
}


@pytest.mark.thorough
def test_an_isolated_python_runs_the_mutant_and_starts_as_it_would_alone(project):
    project.write(
        {
            "pyproject.toml": "",
            "shelf.py": "".join(f"def {name}(): return sorted([2, 1])\n" for name in WAYS),
            "app/__main__.py": CHILD,
            "test_shelf.py": f"""
                import shlex, subprocess, sys
                import pytest

                @pytest.mark.parametrize("name", {list(WAYS)})
                def test_child(name):
                    command = [sys.executable, *{WAYS}[name], name]
                    reached = subprocess.check_output(command, text=True)
                    alone = subprocess.check_output(shlex.join(command), shell=True, text=True)
                    assert reached == alone
                """,
        }
    )
    options = ["--operators", "drop-sort", "--oracle", "assertions", "--runs", 1]
    result = project.run("mutate", "shelf.py", *options)
    assert [entry["reason"] for entry in result.report["scenarios"]] == [None] * len(WAYS)
    assert result.verdicts == dict.fromkeys(WAYS, "flagged")


def test_an_isolated_command_gets_the_world(project):
    command = [sys.executable, "-I", "-c", "import time; print(time.time())"]
    project.run("replay", "--pin", "clock", "--runs", 3, "--", *command, expect=0)
