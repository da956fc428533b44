"""The worlds reach SQLite and other programs, and a report names what they do not reach."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from mregtest.worlds import native
from support import Project

pytestmark = pytest.mark.skipif(not native.IS_BUILT, reason="the library was not compiled")

LEAKS = Path(__file__).with_name("leaks.py").read_text(encoding="utf-8")
LEAKY = re.findall(r"def (leaks_(clock|entropy|dir_order|row_order|host)\w+)", LEAKS)
SOUND = re.findall(r"def (sound_\w+)", LEAKS)
# A process for each scenario and experiment would be slow, so they run as the tests of one suite.
AS_TESTS = LEAKS.replace("@scenario\n", "") + "".join(
    f"\ndef test_{name}():\n    print({name}())\n" for name in [*dict(LEAKY), *SOUND]
)


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("leaks") / "project").write({"test_it.py": AS_TESTS})
    return project.run("replay", "test_it.py", "--runs", 2, expect=1).scenarios


@pytest.mark.parametrize(("name", "axis"), LEAKY)
def test_each_leak_has_its_cause_and_repeats(replayed, name, axis):
    entry = replayed[f"test_{name}"]
    assert (entry["verdict"], entry["causes"]) == ("unstable", [axis.replace("_", "-")])
    assert "--world 1:1" in entry["reproduce"]


@pytest.mark.parametrize("name", SOUND)
def test_correct_code_is_stable(replayed, name):
    entry = replayed[f"test_{name}"]
    assert (entry["verdict"], set(entry["unvaried"]) - {"host"}) == ("stable", set())


def test_explain_gives_the_line_of_the_query(project):
    project.write({"leaks.py": LEAKS})
    entry = project.run("explain", "leaks.py:leaks_row_order_with_no_order", "--runs", 2).scenario
    assert LEAKS.split("\n")[entry["sites"][0]["line"] - 1].endswith("# the query")


def test_a_dropped_order_by_is_flagged_though_the_rows_were_put_in_sorted(project):
    source = """
        import sqlite3

        def numbers():
            database = sqlite3.connect(":memory:")
            database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)")
            return database.execute("SELECT n FROM t ORDER BY n").fetchall()
        """
    project.write({"store.py": source, "test_it.py": "import store\ndef test(): store.numbers()"})
    (mutant,) = project.run("mutate", "--runs", 2, expect=0).mutants
    assert (mutant["verdict"], mutant["world"]) == ("flagged", "1:1")


def test_a_command_gets_the_clock_and_a_static_one_is_named(project):
    project.write({"nothing.c": "int main(void) { return 0; }"})
    subprocess.run(["cc", "-static", "-o", "nothing", "nothing.c"], cwd=project.root, check=True)
    dated = project.run("replay", "--runs", 2, "--", "date", "+%s", expect=1).scenario
    assert (dated["causes"], dated["unvaried"]) == (["clock"], [])
    static = project.run("replay", "--runs", 2, "--", "sh", "-c", "./nothing; true", expect=0)
    assert static.scenario["unvaried"] == ["clock", "dir-order", "entropy", "host"]


def test_a_listing_by_system_call_is_unvaried_unless_it_is_of_open_files(project):
    source = """
        import ctypes, os, pytest

        @pytest.mark.parametrize("folder", [".", "/proc/self/fd"], ids=["own", "proc"])
        def test_list(folder):
            number = {"x86_64": 217, "aarch64": 61}[os.environ["MACHINE"]]
            buffer = ctypes.create_string_buffer(4096)
            assert ctypes.CDLL(None).syscall(number, os.open(folder, os.O_RDONLY), buffer, 4096) > 0
        """
    project.write({"test_it.py": source})
    result = project.run("replay", "pytest", "--runs", 1, env={"MACHINE": os.uname().machine})
    unvaried = {name: entry["unvaried"] for name, entry in result.scenarios.items()}
    assert unvaried == {"test_list[own]": ["dir-order"], "test_list[proc]": []}


def test_no_predictable_bytes_go_through_a_connection_that_leaves_the_machine(project):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        port = proxy.getsockname()[1]
        source = f"""
            import ctypes, socket

            def send_key():
                key = ctypes.create_string_buffer(16)
                ctypes.CDLL(None).getentropy(key, 16)
                with socket.create_connection(("127.0.0.1", {port})) as connection:
                    connection.sendall(key.raw)
            """
        project.write({"s.py": source})
        variables = {"https_proxy": f"http://127.0.0.1:{port}"}
        for _ in range(2):
            result = project.run("replay", "s.py:send_key", "--runs", 1, env=variables, expect=0)
            assert result.scenario["unvaried"] == ["entropy"]
        keys = set()
        for _ in range(2):
            with proxy.accept()[0] as connection:
                keys.add(connection.recv(16))
    assert len(keys) == 2
