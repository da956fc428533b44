"""No command changes a file that the user did not ask it to write."""

import json
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import support
from mregtest.engine.protection import landlock
from support import MREGTEST, environment, not_on_windows, tree_of

confined = pytest.mark.skipif(not landlock.is_available(), reason="it needs Linux's Landlock")

# With no preloaded library and no Landlock, mregtest must do as it does on macOS and Windows.
AS_ELSEWHERE = """
from mregtest.cli.main import main
from mregtest.engine import workspace
workspace.landlock.is_available = lambda: False
workspace._preloadable_path = lambda _: ""
main()
"""


@pytest.fixture(params=["as on Linux", "as elsewhere"])
def on_any_system(request, monkeypatch):
    if request.param == "as on Linux" and sys.platform != "linux":
        pytest.skip("it needs the preloaded library")
    if request.param == "as elsewhere":
        monkeypatch.setattr(support, "MREGTEST", [sys.executable, "-P", "-c", AS_ELSEWHERE])
    return request.param


@pytest.fixture
def outside(project):
    """A folder of the user's beside the project."""
    folder = project.root.parent / "outside"
    folder.mkdir()
    for name in ("a", "b"):
        (folder / name).write_text("precious")
    return folder


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def start(project, *arguments):
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        [*MREGTEST, *map(str, arguments)],
        cwd=project.root,
        env=environment(),
        stdout=subprocess.DEVNULL,
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=None if sys.platform == "win32" else heed_ctrl_c,
    )


def test_a_mutant_is_stopped_outside_the_copy_and_no_run_sees_anothers_files(
    project, outside, on_any_system
):
    project.write(
        {
            "pyproject.toml": "",
            "content/post.md": "My post\n",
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
                    pages.prune([OUTSIDE + "a", OUTSIDE + "0"])

                def test_ranked():
                    assert pages.ranked([2, 1]) == [1, 2]
                """,
        }
    )
    # Without symbolic links, as under Wine, no relative path leaves the copy.
    folder = f"{outside.as_posix()}/" if sys.platform == "win32" else "../outside/"
    project.edit("test_pages.py", "OUTSIDE", repr(folder))
    before = tree_of(project.root), tree_of(outside)
    result = project.run("mutate", "--runs", 2, "--jobs", 2, "--operators=drop-sort,absolute-path")
    assert result.verdicts == {"build": "flagged", "prune": "flagged", "ranked": "flagged"}
    assert result.mutants[1]["divergence"]["actual"] == f"refused write '{outside.as_posix()}/a'"
    assert (tree_of(project.root), tree_of(outside)) == before
    assert not (project.root.parent / "cache").exists()
    is_confined = on_any_system == "as on Linux" and landlock.is_available()
    assert ("cannot confine child programs" in result.output) != is_confined


@confined
def test_the_same_holds_for_other_programs_and_for_imports(project, outside):
    project.write(
        {
            "pyproject.toml": "",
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
                    shell.tidy(["../outside/b", "../outside/0"])

                def test_count():
                    shell.count("ba")
                    assert Path("done/a/n").read_text() == "x\\n"
                    assert Path("log.txt").read_text() == "old\\n2\\n"
                """,
        }
    )
    before = tree_of(project.root), tree_of(outside)
    result = project.run("mutate", "--runs", 1, "--operators", "drop-sort")
    assert {scenario["trust"] for scenario in result.report["scenarios"]} == {"trace"}
    assert result.verdicts == {"tidy": "flagged", "count": "survived"}
    assert result.mutants[0]["divergence"]["actual"] == f"refused write '{outside / 'b'}'"
    assert (tree_of(project.root), tree_of(outside)) == before


CHANGES = (
    *("echo x >> a", ": > a", "rm a", "mv a c", "ln a $TMPDIR/link", "cp b a"),
    *("chmod 0 a", "chown $(id -u) a", "touch a", "touch -h a", "truncate -s 1 a"),
    "ln -s $PWD/a $TMPDIR/soft && echo x > $TMPDIR/soft",
)


@confined
def test_a_test_that_changes_a_file_outside_fails_with_the_line_that_allows_it(project, outside):
    project.write(
        {
            "pyproject.toml": "",
            "test_it.py": f"""
                import ctypes, os, subprocess
                import pytest

                @pytest.mark.parametrize("line", {CHANGES})
                def test_program(line):
                    subprocess.run(line, shell=True, cwd={str(outside)!r}, check=True)

                def test_descriptor():
                    os.fchmod(os.open({str(outside / "a")!r}, os.O_RDONLY), 0)

                def test_without_the_library():
                    subprocess.run("env -i /bin/sh -c 'echo x > ../outside/b'", shell=True)
                """,
        }
    )
    before = tree_of(outside)
    *failed, unseen = project.run("replay", "--runs", 1).report["scenarios"]
    assert tree_of(outside) == before
    assert unseen["verdict"] == "stable"
    line = f'`writable = ["{outside / "a"}"]`'
    assert [entry["name"] for entry in failed if line not in (entry["reason"] or "")] == []


@not_on_windows("Wine makes no symbolic links")
def test_runs_take_turns_at_a_writable_path_and_it_is_not_undone(project, outside, on_any_system):
    project.write(
        {
            "pyproject.toml": "[tool.mregtest]\nwritable = ['../outside/a', 'kept']",
            "kept/old": "",
            "s.py": """
                import os, select
                from pathlib import Path

                def run():
                    Path("../outside/a").write_text("busy")
                    select.poll().poll(100)
                    assert Path("../outside/a").read_text() == "busy"
                    Path("../outside/a").write_text("done")
                    Path("kept/new").touch()
                    try:
                        os.remove("../outside/b")
                    except PermissionError:
                        pass
                """,
        }
    )
    project.run("replay", "s.py:run", "--runs", 3, "--jobs", 3, expect=0)
    assert [(outside / name).read_text() for name in "ab"] == ["done", "precious"]
    assert (project.root / "kept" / "new").exists()


def test_a_new_temporary_file_is_fine_and_no_later_run_sees_it(project, on_any_system):
    folder = Path(tempfile.gettempdir(), f"made-{uuid.uuid4().hex}")
    line = "echo x > a && " + ("attrib +r a" if sys.platform == "win32" else "chmod 0 a")
    code = f"""
        import os, subprocess, tempfile

        def run():
            os.mkdir({str(folder)!r})
            subprocess.run({line!r}, shell=True, cwd={str(folder)!r}, check=True)
            tempfile.TemporaryFile(dir={str(folder.parent)!r}).close()
        """
    project.write({"s.py": code}).run("replay", "s.py:run", "--runs=3", "--pin=state", expect=0)
    assert not folder.exists()


@confined
def test_what_a_program_writes_without_asking_is_gone_for_the_next_run(project):
    code = """
        import subprocess

        def run():
            line = "echo x >> notes; cat notes; mkdir locked; chmod 0 locked"
            return subprocess.check_output(f"env -i /bin/sh -ec '{line}'", shell=True)
        """
    before = tree_of(project.write({"s.py": code, "notes": "mine\n"}).root)
    project.run("replay", "s.py:run", "--runs=4", "--jobs=2", "--pin=state", expect=0)
    assert tree_of(project.root) == before


@not_on_windows("it has no interval timer")
def test_a_signal_does_not_interrupt_a_call_that_must_ask_first(project):
    code = """
        import os, signal

        def run():
            signal.signal(signal.SIGALRM, lambda *_: None)
            signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
            for _ in range(200):
                os.mkdir("made")
                os.rmdir("made")
            signal.setitimer(signal.ITIMER_REAL, 0)
        """
    project.write({"s.py": code}).run("replay", "s.py:run", "--runs", 1, expect=0)


BUILD_THEN_WAIT = """
    import pathlib, select, sys

    for page in pathlib.Path("public").iterdir():
        page.write_text("new")
    pathlib.Path("../outside/built").touch()
    while not pathlib.Path("../outside/go").exists():
        select.poll().poll(5)
    """


@not_on_windows("it sends signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_command_has_touched_nothing(project, outside, name):
    config = "[tool.mregtest]\nwritable = ['../outside']"
    project.write({"pyproject.toml": config, "build.py": BUILD_THEN_WAIT, "public/page": "old"})
    before = tree_of(project.root)
    process = start(project, "replay", "--output=public", "--", sys.executable, "build.py")
    wait_until((outside / "built").exists)
    assert tree_of(project.root) == before
    process.send_signal(signal.Signals[name])
    process.wait()
    assert tree_of(project.root) == before


def test_other_programs_and_the_developer_work_on_throughout_a_run(project, outside):
    project.write(
        {
            "pyproject.toml": "[tool.mregtest]\nwritable = ['../outside']",
            ".gitignore": "dev.db*\nshared.log\n.mregtest\n",
            "shared.log": "",
            "app.py": "def unique(tags):\n    return sorted(set(tags))\n",
            "test_app.py": """
                import pathlib, select, sqlite3, subprocess
                import app

                def test_unique():
                    pathlib.Path("../outside/started").touch()
                    while not pathlib.Path("../outside/edited").exists():
                        select.poll().poll(5)
                    sqlite3.connect("dev.db").execute("select count(*) from orders").fetchall()
                    with open("shared.log", "a") as log:
                        log.write("test\\n")
                    assert not subprocess.check_output(["git", "status", "--porcelain", "app.py"])
                    assert app.unique([8, 1]) == [1, 8]
                """,
        }
    ).commit()
    report, count = outside / "report.json", 0
    with closing(sqlite3.connect(project.root / "dev.db", isolation_level=None)) as database:
        database.executescript("pragma journal_mode = wal; create table orders (n)")
        process = start(project, "mutate", "--runs=2", "--operators=drop-sort", "--json", report)
        while process.poll() is None:
            count += 1
            database.execute("insert into orders values (?)", (count,))
            with (project.root / "shared.log").open("a") as log:
                log.write("server\n")
            project.write({f"notes/{count}": ""}).git("add", "notes")
            project.git("commit", "-qm", "note")
            if (outside / "started").exists():
                project.write({"app.py": "def unique(tags):\n    raise NotImplementedError\n"})
                (outside / "edited").touch()
            time.sleep(0.05)
        assert database.execute("select count(*) from orders").fetchone() == (count,)
        assert database.execute("pragma integrity_check").fetchone() == ("ok",)
    assert (project.root / "shared.log").read_text() == "server\n" * count
    assert len(project.git("ls-files", "notes").stdout.split()) == count
    assert project.git("status", "--porcelain").stdout == " M app.py\n"
    found = json.loads(report.read_bytes())
    assert [mutant["verdict"] for mutant in found["mutants"]] == ["flagged"]
    assert "sorted" in found["sources"]["app.py"]
    assert any(text.startswith("app.py, dev.db") for text in found["warnings"])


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


@not_on_windows("it needs Unix sockets")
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
