import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import psutil
import pytest

from support import ISOLATION, MREGTEST, environment, files_of

if os.name == "nt":
    pytest.skip("it sends signals", allow_module_level=True)

FUNCTIONS = 8


@pytest.fixture
def slow(project):
    """Each run of a test waits in real time, and leaves a child that would outlive it."""
    functions = [
        f"def rank{n}(items):\n    return sorted(items)[: {n % 2 * 9}]\n" for n in range(FUNCTIONS)
    ]
    return project.write(
        {
            "pyproject.toml": "[tool.mregtest]\nruns = 1\njobs = 2\noperators = 'drop-sort'\n",
            "ranks/__init__.py": "\n".join(functions),
            "test_ranks.py": f"""
                import os
                import select
                import pytest
                import ranks

                @pytest.mark.parametrize("n", range({FUNCTIONS}))
                def test_rank(n):
                    if os.fork() == 0:
                        os.setsid()
                        select.poll().poll(600_000)
                    select.poll().poll(60)
                    assert getattr(ranks, f"rank{{n}}")([2, 1]) is not None
                """,
        }
    )


def start(project, *arguments, command="mutate"):
    temporary = project.root.parent / "tmp"
    temporary.mkdir(exist_ok=True)
    return subprocess.Popen(
        [*MREGTEST, command, *ISOLATION, *map(str, arguments)],
        cwd=project.root,
        env=environment(TMPDIR=str(temporary)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def leftovers(project):
    def in_project(process):
        try:
            return str(project.root) in process.cwd()
        except psutil.Error:
            return False

    folders = [path for path in (project.root.parent / "tmp").glob("mregtest-*/*") if path.is_dir()]
    return [*filter(in_project, psutil.process_iter()), *folders]


def assert_cleans_up(project):
    deadline = time.monotonic() + 60
    while leftovers(project) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not leftovers(project)


def stored_catches(project):
    file = project.root / ".mregtest/cache.sqlite"
    count = "SELECT count(*) FROM cache_1 WHERE key LIKE 'catch:%'"
    # The run has made neither the file nor its table at first.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(file)) as cache:
        return cache.execute(count).fetchone()[0]
    return 0


@pytest.mark.parametrize(
    "number",
    [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.thorough), signal.SIGKILL],
)
def test_a_stopped_run_leaves_nothing_behind_and_resumes(slow, number):
    before = files_of(slow.root)
    process = start(slow, "--json", "../partial.json")
    while process.poll() is None and stored_catches(slow) < 1:
        time.sleep(0.01)
    process.send_signal(number)
    output = process.communicate()[1]
    assert process.returncode == (-number if number == signal.SIGKILL else 130), output
    assert "Traceback" not in output
    assert_cleans_up(slow)
    assert files_of(slow.root) == before

    if number != signal.SIGKILL:
        partial = json.loads((slow.root.parent / "partial.json").read_text())
        flagged = [one["id"] for one in partial["mutants"] if one["verdict"] == "flagged"]
        assert partial["exit_code"] == 130
        assert "flagged" in slow.run("show", flagged[0], expect=0).output

    resumed = slow.run("mutate", expect=1, env={"TMPDIR": str(slow.root.parent / "tmp")})
    assert list(resumed.verdicts.values()) == ["survived", "flagged"] * (FUNCTIONS // 2)
    assert resumed.report["work"]["cached"] >= 1


def test_an_audit_that_is_stopped_while_it_finds_causes_reports_its_mutants(project):
    tests = """
        import time, lib
        from mregtest.interpreter import real
        def test_rank(): assert lib.rank([2, 1]) == [1, 2]
        def test_now():
            lib.rank([time.time()])
            real.sleep(0.3)
        """
    project.write({"lib.py": "def rank(items): return sorted(items)", "test_lib.py": tests})
    options = "--operators", "drop-sort", "--runs", 2, "--json", "../partial.json"
    process = start(project, *options, command="audit")
    assert any("Finding the causes" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    process.communicate()
    partial = json.loads((project.root.parent / "partial.json").read_text())
    assert (process.returncode, partial["mutants"][0]["verdict"]) == (130, "flagged")


@pytest.mark.thorough
def test_two_runs_at_once_agree(slow):
    reports = [slow.root.parent / f"{name}.json" for name in "ab"]
    processes = [start(slow, "--json", report) for report in reports]
    outputs = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [1, 1], outputs
    first, second = (json.loads(report.read_text())["mutants"] for report in reports)
    assert first == second
    assert_cleans_up(slow)


@pytest.mark.thorough
def test_kills_at_random_moments_end_in_the_verdicts_of_an_undisturbed_run(slow):
    started = time.monotonic()
    undisturbed = slow.run("mutate", "--no-cache")
    length, moments = time.monotonic() - started, random.Random(1)
    for _ in range(int(os.environ.get("MREGTEST_KILLS", 1))):
        for stored in (slow.root / ".mregtest").glob("*.sqlite*"):
            stored.unlink()
        process = start(slow)
        time.sleep(moments.uniform(0, length))
        process.kill()
        process.communicate()
        assert slow.run("mutate").mutants == undisturbed.mutants
        assert_cleans_up(slow)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a device that is always full")
@pytest.mark.thorough
def test_a_report_that_does_not_fit_is_an_error_and_the_verdicts_are_kept(project):
    project.copy("tests/projects/src_layout")
    assert "No space left" in project.run("mutate", "--json", "/dev/full", expect=2).output
    assert project.run("mutate", expect=0).report["work"]["run"] == 0
