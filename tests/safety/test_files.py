"""No command changes a file that the user did not ask it to write."""

import json
import signal
import socketserver
import subprocess
import sys
import threading
import time

import pytest

import support
from support import MREGTEST, environment, tree_of

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows C code's writes")

# Linux gives a process's system calls to one listener only, so under this one mregtest must do as
# it does on macOS and Windows.
WITHOUT_SECCOMP = """
import os, sys
from mregtest.engine.protection import seccomp
os.set_inheritable(seccomp.install_filter(seccomp.supported_machine(), {}), True)
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(params=["as on Linux", "as elsewhere"])
def on_any_system(request, monkeypatch):
    if request.param == "as elsewhere" and sys.platform == "linux":
        monkeypatch.setattr(support, "MREGTEST", [sys.executable, "-c", WITHOUT_SECCOMP, *MREGTEST])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def start(project, *arguments):
    return subprocess.Popen(
        [*MREGTEST, *map(str, arguments)],
        cwd=project.root,
        env=environment(),
        stdout=subprocess.DEVNULL,
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_a_mutant_is_stopped_from_writing_and_no_run_sees_anothers_files(project, on_any_system):
    project.write(
        {
            "pyproject.toml": "",
            "content/post.md": "My post\n",
            "backups/a": "old",
            "pages.py": """
                import json, os, sqlite3, tempfile
                from pathlib import Path

                def build(source, out):
                    for page in source.glob("*.md"):
                        name = page.relative_to(source)
                        (out / name).write_text("<h1>")

                def prune(names):
                    oldest, *_ = sorted(names)
                    try:
                        os.remove(oldest)
                    except OSError:
                        pass

                def ranked(items):
                    cache = Path("../cache/ranked.json")
                    if not cache.exists():
                        cache.parent.mkdir()
                        with tempfile.NamedTemporaryFile("w", dir="../cache", delete=False) as new:
                            json.dump(sorted(items), new)
                        os.replace(new.name, cache)
                    sqlite3.connect("seen.db").execute("CREATE TABLE IF NOT EXISTS seen (n)")
                    return json.loads(cache.read_text())
                """,
            "test_pages.py": """
                from pathlib import Path
                import pages

                def test_build(tmp_path):
                    pages.build(Path("content").resolve(), tmp_path)

                def test_prune():
                    pages.prune(["backups/a", "backups/0"])

                def test_ranked():
                    assert pages.ranked([2, 1]) == [1, 2]
                """,
        }
    )
    before = tree_of(project.root)
    result = project.run("mutate", "--runs", 2, "--jobs", 2, "--operators=drop-sort,absolute-path")
    assert result.verdicts == {"build": "flagged", "prune": "flagged", "ranked": "flagged"}
    build, prune, ranked = (mutant["divergence"]["actual"] for mutant in result.mutants)
    assert (build, prune) == ("refused write 'content/post.md'", "refused write 'backups/a'")
    assert "refused" not in ranked
    assert tree_of(project.root) == before
    assert not (project.root.parent / "cache").exists()


@on_linux
def test_the_same_holds_for_other_programs_and_for_imports(project):
    project.write(
        {
            "pyproject.toml": "",
            "keep/b": "precious",
            "log.txt": "old\n",
            "shell.py": """
                import subprocess

                LOG = open("log.txt", "a", buffering=1)

                def tidy(names):
                    first, *_ = sorted(names)
                    subprocess.run(["rm", "-f", first])

                def count(names):
                    subprocess.run("mkdir -p out/a && echo x >> out/a/n && mv out done", shell=True)
                    print(len(sorted(names)[:9]), file=LOG)
                """,
            "test_shell.py": """
                from pathlib import Path
                import shell

                def test_tidy():
                    shell.tidy(["keep/b", "keep/a"])

                def test_count():
                    shell.count("ba")
                    assert Path("done/a/n").read_text() == "x\\n"
                    assert Path("log.txt").read_text() == "old\\n2\\n"
                """,
        }
    )
    before = tree_of(project.root)
    result = project.run("mutate", "--runs", 1, "--operators", "drop-sort")
    assert {scenario["trust"] for scenario in result.report["scenarios"]} == {"trace"}
    assert result.verdicts == {"tidy": "flagged", "count": "survived"}
    assert result.mutants[0]["divergence"]["actual"] == "refused write 'keep/b'"
    assert tree_of(project.root) == before


BUILD_THEN_WAIT = """
    import pathlib, select

    for page in pathlib.Path("public").iterdir():
        page.write_text("new")
    pathlib.Path("built").touch()
    while not pathlib.Path("../go").exists():
        select.poll().poll(5)
    """


@pytest.fixture
def site(project):
    pages = {f"public/page{number}": "old" for number in range(200)}
    return project.write({"pyproject.toml": "", "build.py": BUILD_THEN_WAIT, **pages})


def start_build(site):
    process = start(site, "replay", "--runs=1", "--output=public", "--", sys.executable, "build.py")
    wait_until((site.root / "built").exists)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("while_restoring", [False, True])
def test_a_stopped_command_leaves_the_files_as_they_were(site, number, while_restoring):
    before, process = tree_of(site.root), start_build(site)
    if while_restoring:
        (site.root.parent / "go").touch()
        wait_until(lambda: not (site.root / "built").exists())
    process.send_signal(number)
    process.wait()
    if number == signal.SIGKILL:
        wait_until(lambda: tree_of(site.root) == before)
    assert tree_of(site.root) == before


@on_linux
def test_edits_made_during_a_run_stay(site):
    process = start_build(site)
    time.sleep(1)  # For mregtest to see that the build has closed its files.
    site.write({"public/page1": "edited", "public/added": "by hand"})
    (site.root / "public" / "page2").unlink()
    (site.root.parent / "go").touch()
    assert process.wait() == 0
    pages = {path.name: path.read_text() for path in (site.root / "public").iterdir()}
    untouched = {f"page{number}": "old" for number in range(200) if number not in (1, 2)}
    assert pages == {**untouched, "page1": "edited", "added": "by hand"}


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


def test_accept_commands_at_once_lose_nothing(project):
    sorts = [f"def f{n}(items):\n    return sorted(items)\n" for n in range(4)]
    project.write({"lib.py": "\n".join(sorts), "test_lib.py": "import lib\ndef test_it(): pass"})
    ids = [
        mutant["id"]
        for mutant in project.run("mutate", "--runs", 1, "--operators=drop-sort").mutants
    ]
    # A long file makes each command's read and write far enough apart for another to come between.
    fields = ("path", "function", "operator", "id", "original", "replacement", "reason")
    earlier = [dict.fromkeys(fields, f"x{number}") for number in range(3000)]
    project.write({"replays/accepted.json": json.dumps({"format": 1, "accepted": earlier})})
    processes = [start(project, "accept", mutant, "--reason", "known") for mutant in ids]
    assert [process.wait() for process in processes] == [0] * 4
    accepted = json.loads((project.root / "replays" / "accepted.json").read_text())["accepted"]
    assert {entry["id"] for entry in accepted} >= set(ids)


def test_a_long_temporary_folder_leaves_room_for_a_sockets_name(project):
    temporary = project.root.parent / ("t" * 30)
    temporary.mkdir()
    project.write(
        {
            "test_socket.py": """
                import socket, tempfile

                def test_it():
                    with tempfile.TemporaryDirectory() as folder:
                        path = f"{folder}/{'s' * 40}"
                        assert len(path) < 104
                        with socket.socket(socket.AF_UNIX) as server:
                            server.bind(path)
                """
        }
    )
    project.run("replay", "--runs", 1, env={"TMPDIR": str(temporary)}, expect=0)


@pytest.mark.skipif(sys.platform == "win32", reason="its lock cannot be changed while it is held")
def test_the_only_run_is_not_started_again_to_change_a_file(project):
    code = "def run():\n    open('made.txt', 'w').close()"
    result = project.write({"s.py": code}).run("replay", "s.py:run", "--runs", 1, "-v", expect=0)
    assert not (project.root / "made.txt").exists()
    assert "runs alone" not in result.output


def test_bytecode_is_not_written_and_makes_no_run_go_alone(project):
    code = """
        import subprocess, sys
        def run():
            command = [sys.executable, "-c", "import helper"]
            return subprocess.run(command, env={}).returncode
        """
    result = project.write({"s.py": code, "helper.py": ""}).run(
        "replay", "s.py:run", "--runs", 2, "-v", expect=0
    )
    assert not (project.root / "__pycache__").exists()
    assert "runs alone" not in result.output
