"""Runs that could disturb each other take turns, and no others do."""

import socketserver
import threading
import time

import pytest

from support import not_on_windows


class Register(socketserver.StreamRequestHandler):
    """Keeps one line for all its clients, and answers each line with the one before it."""

    value = b"\n"

    def handle(self):
        for line in self.rfile:
            previous, Register.value = Register.value, line
            time.sleep(0.03)
            self.wfile.write(previous)


@pytest.mark.parametrize(
    "connection", ["connect()", pytest.param("AT_IMPORT", marks=pytest.mark.thorough)]
)
@pytest.mark.thorough
def test_tests_that_share_a_server_do_not_disturb_each_other(project, connection):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Register) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        sorts = [f"def size{n}(items):\n    return len(sorted(items)[:9])\n" for n in range(3)]
        project.write(
            {
                "sizes.py": "\n".join(sorts),
                "test_sizes.py": f"""
                    import socket
                    import pytest
                    import sizes

                    def connect():
                        return socket.create_connection({server.server_address}).makefile("rwb", 0)

                    {"AT_IMPORT = connect()" * (connection == "AT_IMPORT")}

                    @pytest.mark.parametrize("n", range(3))
                    def test_it(n):
                        stream, line = {connection}, b"%d\\n" % getattr(sizes, f"size{{n}}")([2, 1])
                        for _ in range(4):
                            stream.write(b"%d" % n + line)
                            answer = stream.readline()
                        assert answer == b"%d" % n + line
                    """,
            }
        )
        try:
            result = project.run("mutate", "--runs", 2, "--jobs", 3, "--operators", "drop-sort")
        finally:
            server.shutdown()
    assert [scenario["trust"] for scenario in result.report["scenarios"]] == ["trace"] * 3
    assert [mutant["verdict"] for mutant in result.mutants] == ["survived"] * 3


@not_on_windows("its lock cannot be changed while it is held")
def test_the_only_run_is_not_started_again_to_change_a_file(project):
    code = "def run():\n    open('made.txt', 'w').close()"
    result = project.write({"s.py": code}).run("replay", "s.py:run", "--runs", 1, "-vv", expect=0)
    assert not (project.root / "made.txt").exists()
    assert result.workers == 2  # One lists the scenarios, and one makes the run.


def test_bytecode_is_not_written_and_makes_no_run_go_alone(project):
    code = """
        import subprocess, sys
        def run():
            command = [sys.executable, "-c", "import helper"]
            return subprocess.run(command, env={}).returncode
        """
    result = project.write({"s.py": code, "helper.py": ""}).run(
        "replay", "s.py:run", "--runs", 2, "--jobs", 2, "-vv", expect=0
    )
    assert not (project.root / "__pycache__").exists()
    assert result.workers == 3  # One lists the scenarios, and one makes each run.
