import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import environment

QUICK = ("--runs", 2)


@pytest.fixture
def link(project):
    return project.copy("examples/link")


def scenario(project, body, options="", *, prelude=""):
    head = f"import os, sys, time\nimport mregtest\n{prelude}\n@mregtest.scenario({options})\n"
    return project.write({"s.py": f"{head}def it(run):\n    {body}\n"})


@pytest.mark.thorough
def test_the_link_example_gives_one_hash_and_on_the_real_clock_ten(link):
    stable = link.run("replay", expect=0).scenario
    assert (len(stable["hashes"]), len(set(stable["hashes"]))) == (10, 1)
    live = link.run("replay", "--live", "clock", expect=1).scenario
    assert (live["verdict"], live["causes"], len(set(live["hashes"]))) == (
        "unstable",
        ["clock"],
        10,
    )


def test_a_record_shows_a_clamp_removed_by_hand_and_what_replaces_it(link):
    link.run("record", *QUICK, expect=0)
    link.run("replay", *QUICK, expect=0)
    link.edit("link/__init__.py", "min(self.window + packets, MAX_WINDOW)", "self.window + packets")
    changed = link.run("replay", *QUICK, expect=1).scenario
    assert (changed["verdict"], changed["divergence"]["field"]) == ("changed", "ack.window")
    assert "ack.window was 8 and is now" in link.run("record", *QUICK, expect=0).output
    link.run("replay", *QUICK, expect=0)


def test_an_unstable_scenario_is_not_recorded_and_its_command_shows_it_again(project):
    scenario(project, "run.emit('first'); run.emit('tick', at=[0, time.time()])")
    entry = project.run("record", "s.py", *QUICK, expect=1).scenario
    assert not (project.root / "replays").exists()
    assert (entry["divergence"]["event"], entry["divergence"]["field"]) == (1, "tick.at[1]")
    again = project.run(*shlex.split(entry["reproduce"])[1:], expect=1).scenario
    assert (again["divergence"], again["hashes"]) == (entry["divergence"], entry["hashes"])
    project.run("replay", "s.py", *QUICK, "--pin", "clock", expect=0)


def test_every_cause_is_named(project):
    scenario(project, "return time.time(), os.urandom(4), [*{'a', 'b', 'c', 'd', 'e', 'f'}]")
    entry = project.run("replay", "s.py", *QUICK, expect=1).scenario
    assert entry["causes"] == ["clock", "entropy", "hash-order"]


def test_what_differs_within_one_world_is_unknown_and_says_how_often(project):
    scenario(project, "return open('/dev/urandom', 'rb').read(8)")
    entry = project.run("replay", "s.py", "--runs", 3, expect=1).scenario
    assert entry["causes"] == ["unknown"]
    assert "2 of 3 runs" in entry["reason"]


def test_an_ignored_field_is_left_out_and_a_typo_is_an_error(project):
    body = "return {'reply': [{'request_id': os.urandom(4), 'n': 1}]}"
    scenario(project, body, "ignore=['**.request_id']").run("replay", "s.py", *QUICK, expect=0)
    scenario(project, "return {'n': 1}", "ignore=['**.requestid']")
    entry = project.run("replay", "s.py", *QUICK, expect=1).scenario
    assert entry["verdict"] == "error"
    assert "'**.requestid' matches no field" in entry["reason"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("raise KeyError('gone')", "KeyError: 'gone'"),
        ("os._exit(7)", "exit code 7"),
        ("sys.exit(0)", "SystemExit"),
        ("return {'socket': object()}", "mregtest_encode"),
        ("return (", "SyntaxError"),
        ("import select; select.poll().poll()", "time limit"),
    ],
)
def test_a_scenario_that_never_succeeds_is_an_error(project, body, reason):
    limit = ["--timeout", 2] if "poll" in body else []
    result = scenario(project, body).run("replay", "s.py:it", *QUICK, *limit, expect=1)
    assert result.scenario["verdict"] == "error"
    assert reason in result.scenario["reason"]


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        ("calls = []\ndef work():\n    calls.append(1)\n    return len(calls)", "engine.calls"),
        ("seen = {}\ndef work():\n    seen[len(seen)] = 1\n    return 1", "engine.seen"),
        ("import functools\n@functools.cache\ndef work():\n    return 1", "memoised"),
        ("memo = {}\ndef work():\n    return memo.setdefault('warm', 1)", None),
    ],
)
def test_watched_modules_may_warm_a_cache_but_not_keep_changing(project, module, reason):
    project.write({"engine.py": module})
    scenario(project, "return engine.work()", "watch=['engine']", prelude="import engine")
    entry = project.run("replay", "s.py", *QUICK).scenario
    assert entry["verdict"] == ("state-leak" if reason else "stable")
    assert reason is None or (reason in entry["reason"] and entry["causes"] == ["state"])


def test_a_drifting_constant_is_reported_by_name(project):
    constants = "constants=lambda: {'model': os.environ['MODEL'], 'prompt': 'p'}"
    scenario(project, "return 1", constants)
    project.run("record", "s.py", *QUICK, env={"MODEL": "small"}, expect=0)
    entry = project.run("replay", "s.py", *QUICK, env={"MODEL": "large"}, expect=1).scenario
    assert entry["verdict"] == "changed"
    assert "constant 'model' drifted" in entry["reason"]


def test_a_record_from_another_architecture_is_skipped_on_request(project):
    import platform

    scenario(project, "return 1", "same_platform=True").run("record", "s.py", *QUICK, expect=0)
    (record,) = (project.root / "replays").iterdir()
    project.edit(record, platform.machine(), "sparc")
    entry = project.run("replay", "s.py", *QUICK, expect=0).scenario
    assert entry["verdict"] == "skipped"
    assert "sparc" in entry["reason"]


def test_the_seed_belongs_to_the_record(project):
    scenario(project, "return run.rng.random()")
    project.run("record", "s.py", *QUICK, "--seed", 5, expect=0)
    assert project.run("replay", "s.py", *QUICK, expect=0).scenario["seed"] == 5
    other = project.run("replay", "s.py", *QUICK, "--seed", 6, expect=0).scenario
    assert "not compared" in other["reason"]


def test_a_test_is_replayed_with_the_seed_of_its_record(project):
    project.write({"test_it.py": "def test_it(mregtest_run):\n    print(mregtest_run.seed)\n"})
    project.run("record", "--runs", 1, "--seed", 5, expect=0)
    project.edit("test_it.py", "seed)", "seed + 1)")
    entry = project.run("replay", "--runs", 1, expect=1).scenario
    assert (entry["verdict"], entry["seed"]) == ("changed", 5)


def test_few_runs_are_marked_and_can_be_forbidden(project):
    scenario(project, "return 1", "runs=3")
    result = project.run("replay", "s.py", expect=0)
    assert result.report["few_runs"]
    assert len(result.scenario["hashes"]) == 3
    assert "Fewer than 10 runs" in result.output
    project.write({"pyproject.toml": "[tool.mregtest]\nmin-runs = 10\n"})
    assert "min-runs" in project.run("replay", "s.py", expect=2).output


def test_an_async_scenario_in_a_module_sleeps_for_free(project):
    source = """
        import asyncio

        async def nap(run):
            await asyncio.sleep(86400)
            return run.clock.now().day
        """
    project.write({"naps/__init__.py": "", "naps/day.py": source})
    project.run("record", "naps.day:nap", *QUICK, expect=0)
    (record,) = (project.root / "replays").iterdir()
    assert '["result",2]' in record.read_text()


def test_a_python_command_gets_every_axis_and_its_output_is_put_back(project):
    project.write(
        {
            "build.py": """
                import time, zipfile
                with zipfile.ZipFile("out/site.zip", "w") as archive:
                    archive.writestr("index.txt", f"built {time.time()}")
                """,
            "out/keep.txt": "mine",
        }
    )
    command = ["--output", "out", "--", sys.executable, "build.py"]
    entry = project.run("replay", *QUICK, "--pin", "timezone", *command, expect=1).scenario
    assert (entry["causes"], entry["missing_axes"]) == (["clock"], ["state"])
    assert "index.txt" in json.dumps(entry["divergence"])
    assert [path.name for path in (project.root / "out").iterdir()] == ["keep.txt"]


def test_another_program_gets_the_axes_that_an_environment_carries(project):
    project.write({"pyproject.toml": "[tool.mregtest.commands.zone]\nrun = 'date -d @0 +%z'\n"})
    entry = project.run("replay", *QUICK, expect=1).scenario
    assert (entry["name"], entry["causes"]) == ("zone", ["timezone"])
    assert {"clock", "entropy", "dir-order"} <= set(entry["missing_axes"])


def test_a_command_that_cannot_start_is_an_error(project):
    entry = project.run("replay", *QUICK, "--", "no-such-program", expect=1).scenario
    assert entry["verdict"] == "error"


def test_worlds_reach_python_children(project):
    child = "[sys.executable, '-c', 'import uuid; print(uuid.uuid4())']"
    scenario(
        project, f"return subprocess.check_output({child}, env={{}})", prelude="import subprocess"
    )
    assert project.run("replay", "s.py", *QUICK, expect=1).scenario["causes"] == ["entropy"]
    project.run("replay", "s.py", *QUICK, "--pin", "entropy", expect=0)


def test_runs_that_share_a_file_do_not_disturb_each_other(project):
    body = "os.mkdir('build'); select.poll().poll(100); os.rmdir('build')"
    scenario(project, body, prelude="import select")
    project.run("replay", "s.py", "--runs", 4, "--jobs", 4, expect=0)


TAGS = {
    "tags/__init__.py": "def tags(text):\n    return list(set(text))\n",
    "test_tags.py": """
        import pytest
        from tags import tags

        def test_passes_whatever_the_order():
            assert len(tags("abcdefgh")) == 8

        def test_one():
            assert tags("a") == ["a"]

        @pytest.mark.skip
        def test_skipped():
            assert not tags("")
        """,
}


def test_unchanged_tests_show_what_no_assertion_sees(project):
    found = project.write(TAGS).run("replay", *QUICK, expect=1).scenarios
    assert {name: (it["verdict"], it["causes"]) for name, it in found.items()} == {
        "test_passes_whatever_the_order": ("unstable", ["hash-order"]),
        "test_one": ("stable", []),
        "test_skipped": ("skipped", []),
    }


def test_a_pinned_path_is_the_same_for_tests_that_run_side_by_side(project):
    test = "import zlib\ndef test_it(tmp_path):\n    print(zlib.crc32(bytes(tmp_path)))\n"
    project.write({"test_it.py": test})
    options = (*QUICK, "--jobs", 2, "--pin", "state")
    project.run("replay", *options, "--pin", "path", expect=0)


def test_a_marked_test_is_replayed_under_plain_pytest(project):
    marked = """
        import pytest
        from tags import tags

        @pytest.mark.mregtest(runs=3, seed=4)
        def test_steady(mregtest_run):
            assert mregtest_run.seed == 4
            mregtest_run.emit("roll", n=mregtest_run.rng.random())

        @pytest.mark.mregtest(runs=3)
        def test_unsteady():
            assert tags("abcdefgh")

        def test_unmarked(mregtest_run):
            assert mregtest_run.seed == 0
        """
    project.write({**TAGS, "test_tags.py": marked, "pytest.ini": ""})
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "mregtest._pytest_plugin", "--strict-markers"],
        cwd=project.root,
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert "1 failed, 2 passed" in done.stdout, done.stdout
    assert "FAILED test_tags.py::test_unsteady" in done.stdout
    assert "hash-order" in done.stdout


def test_the_plugin_loads_nothing_heavy_where_it_is_unused():
    code = "import sys, mregtest._pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"libcst", "rich", "click", "blake3", "mregtest.replay"}.intersection(loaded)


def test_running_a_test_again_does_not_make_a_leak_of_its_own(project):
    project.write(
        {
            "pytest.ini": "[pytest]\nlog_cli = true\nlog_cli_level = INFO\n",
            "sums/__init__.py": """
                import functools, logging

                @functools.lru_cache(maxsize=8)
                def square(n):
                    return n * n

                def take(items):
                    logging.warning("taking")
                    return items.pop()
                """,
            "test_sums.py": """
                import pytest
                from sums import square, take

                def test_cached():
                    assert square(3) == 9 and square.cache_info().currsize == 1

                @pytest.mark.parametrize("items", [[1, 2]])
                def test_changes_its_parameter(items):
                    assert take(items) == 2

                def test_names_its_folder(tmp_path):
                    assert take([(tmp_path.name, tmp_path / "file")])

                class TestInstance:
                    def test_is_new(self):
                        assert not vars(self)
                        self.used = True
                """,
        }
    )
    assert len(project.run("replay", *QUICK, expect=0).scenarios) == 4


def test_a_named_file_that_holds_nothing_is_not_passed_over(project):
    project.write({"story.py": "def tell(): return 1", "test_it.py": "def test_it(): assert 1"})
    result = project.run("replay", "story.py", "test_it.py", "--runs", 1, expect=1)
    assert "story.py holds no tests" in " ".join(result.report["warnings"])


@pytest.mark.skipif(
    sys.platform != "linux" or "libpython" not in Path("/proc/self/maps").read_text(),
    reason="built-in objects move only with a shared library",
)
def test_the_address_of_a_built_in_object_is_not_the_same_in_every_world(project):
    project.write({"story.py": "def tell(): return id(None)"})
    assert project.run("replay", "story.py:tell", expect=1).scenario["causes"] == ["address"]


def test_a_trace_that_is_cut_short_spares_its_test_and_the_next(project):
    project.write(
        {
            "pyproject.toml": "",
            "shop/__init__.py": "def same(x):\n    return x\ndef each(xs):\n    yield from xs\n",
            "test_shop.py": (
                "import shop\n"
                "def test_long():\n"
                "    assert all(shop.same(n) == n for n in range(6000))\n"
                "    assert list(shop.each('ab')) == ['a', 'b']\n"
                "def test_next():\n"
                "    shop.same(hash('a'))\n"
            ),
        }
    )
    long, following = project.run("replay", "test_shop.py", *QUICK, expect=1).report["scenarios"]
    assert long["verdict"] == "stable"
    assert "reached the limit" in json.dumps(long)
    assert (following["verdict"], following["causes"]) == ("unstable", ["hash-order"])
