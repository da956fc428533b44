"""The stability check on functions and commands."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from mregtest.worlds import native
from support import not_on_windows

QUICK = ("--runs", 2)


def scenario(project, body, options="", *, prelude=""):
    head = f"import os, sys, time\nimport mregtest\n{prelude}\n@mregtest.scenario({options})\n"
    return project.write({"s.py": f"{head}def it(run):\n    {body}\n"})


@pytest.mark.thorough
def test_the_link_example_gives_one_hash_and_on_the_real_clock_ten(project):
    link = project.copy("examples/link")
    stable = link.run("replay", expect=0).scenario
    assert (len(stable["hashes"]), len(set(stable["hashes"]))) == (10, 1)
    live = link.run("replay", "--live", "clock", expect=1).scenario
    assert (live["verdict"], live["causes"], len(set(live["hashes"]))) == (
        "unstable",
        ["clock"],
        10,
    )


def test_an_unstable_scenario_is_not_recorded_and_its_command_shows_it_again(project):
    scenario(project, "run.emit('first'); run.emit('tick', at=[0, time.time()])")
    entry = project.run("record", "s.py", *QUICK, expect=1).scenario
    assert not (project.root / "replays").exists()
    assert (entry["divergence"]["event"], entry["divergence"]["field"]) == (1, "tick.at[1]")
    again = project.run(*shlex.split(entry["reproduce"])[1:], expect=1).scenario
    assert (again["divergence"], again["hashes"]) == (entry["divergence"], entry["hashes"])


CAUSES = """
    import os, subprocess, sys, time
    from mregtest import scenario

    @scenario(runs=2)
    def three_causes():
        return time.time(), os.urandom(4), [*{"a", "b", "c", "d", "e", "f"}]

    @scenario(runs=3)
    def beyond_every_axis():
        return open("/proc/sys/kernel/random/uuid").read()

    @scenario(runs=2)
    def python_child():
        code = "import uuid; print(uuid.uuid4())"
        return subprocess.check_output([sys.executable, "-c", code], env={})

    @scenario(runs=2)
    def pinned():
        return time.time(), python_child()
    """


@pytest.mark.thorough
def test_every_cause_is_named_and_a_pinned_axis_is_none(project):
    project.write({"s.py": CAUSES})
    unstable = ["s.py:three_causes", "s.py:beyond_every_axis", "s.py:python_child"]
    found = project.run("replay", *unstable, expect=1).scenarios
    assert {name: entry["causes"] for name, entry in found.items()} == {
        "three_causes": ["clock", "entropy", "hash-order"],
        "beyond_every_axis": ["unknown"],
        "python_child": ["entropy"],
    }
    assert "2 of 3 runs" in found["beyond_every_axis"]["reason"]
    project.run("replay", "s.py:pinned", "--pin", "clock", "--pin", "entropy", expect=0)


ERRORS = """
    import os, sys
    from mregtest import scenario

    @scenario
    def raises():
        raise KeyError("gone")

    @scenario(runs=2)
    def ends_its_process():
        os._exit(7)

    @scenario
    def exits():
        sys.exit(0)

    @scenario
    def cannot_be_encoded():
        return {"socket": object()}

    @scenario(ignore=["**.requestid"])
    def misspelt_pattern():
        return {"n": 1}

    @scenario(ignore=["**.request_id"], runs=2)
    def ignored_field():
        return {"reply": [{"request_id": os.urandom(4), "n": 1}]}
    """


def test_a_scenario_that_never_succeeds_or_ignores_no_field_is_an_error(project):
    config = "[tool.mregtest]\nruns = 1\n"
    project.write({"pyproject.toml": config, "s.py": ERRORS, "broken.py": "def unparsed(:"})
    found = project.run("replay", "s.py", "broken.py:unparsed", expect=1).scenarios
    assert found.pop("ignored_field")["verdict"] == "stable"
    reasons = {
        "raises": "KeyError: 'gone'",
        "ends_its_process": "exit code 7",
        "exits": "SystemExit",
        "cannot_be_encoded": "mregtest_encode",
        "misspelt_pattern": "'**.requestid' matches no field",
        "unparsed": "SyntaxError",
    }
    assert found.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert found[name]["verdict"] == "error"
        assert reason in found[name]["reason"]


def test_a_scenario_that_hangs_is_an_error(project):
    scenario(project, "from mregtest.interpreter import real; real.sleep(600)")
    entry = project.run("replay", "s.py", "--runs", 1, "--timeout", 2, expect=1).scenario
    assert entry["verdict"] == "error"
    assert "time limit" in entry["reason"]


WATCHED = {
    "engine.py": """
        import functools

        calls, seen, memo = [], {}, {}

        @functools.cache
        def memoised():
            return 1

        def warm():
            return memo.setdefault("warm", 1)

        def add(container, method, *arguments):
            getattr(container, method)(*arguments)
        """,
    "s.py": """
        import engine
        from mregtest import scenario

        @scenario(watch=["engine"])
        def counts():
            engine.add(engine.calls, "append", 1)
            return len(engine.calls)

        @scenario(watch=["engine"])
        def grows():
            engine.add(engine.seen, "setdefault", len(engine.seen))

        @scenario(watch=["engine"])
        def memoises():
            return engine.memoised()

        @scenario(watch=["engine"])
        def warms():
            return engine.warm()
        """,
}


def test_watched_modules_may_warm_a_cache_but_not_keep_changing(project):
    found = project.write(WATCHED).run("replay", "s.py", *QUICK, expect=1).scenarios
    assert found["warms"]["verdict"] == "stable"
    leaks = {"counts": "engine.calls", "grows": "engine.seen", "memoises": "memoised"}
    for name, reason in leaks.items():
        assert (found[name]["verdict"], found[name]["causes"]) == ("state-leak", ["state"])
        assert reason in found[name]["reason"]


@not_on_windows("it needs `date` and time zones")
def test_another_program_gets_the_axes_of_its_environment_or_cannot_start(project):
    config = """
        [tool.mregtest.commands]
        zone = { run = "date -d @0 +%z" }
        missing = { run = "no-such-program" }
        """
    found = project.write({"pyproject.toml": config}).run("replay", *QUICK, expect=1).scenarios
    assert found["zone"]["causes"] == ["timezone"]
    missing = set(found["zone"]["missing_axes"])
    assert {"address", "schedule"} <= missing
    assert missing.isdisjoint({"clock", "entropy", "dir-order"}) == native.IS_BUILT
    assert found["missing"]["verdict"] == "error"


def test_few_runs_are_marked_and_can_be_forbidden(project):
    scenario(project, "return 1", "runs=2")
    result = project.run("replay", "s.py", expect=0)
    assert result.report["few_runs"]
    assert len(result.scenario["hashes"]) == 2
    assert "Fewer than 10 runs" in result.output
    project.write({"pyproject.toml": "[tool.mregtest]\nmin-runs = 10\n"})
    assert "min-runs" in project.run("replay", "s.py", expect=2).output


def test_a_python_command_gets_every_axis_and_its_output_stays_in_the_copy(project):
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
    missing = ["timezone", "locale", "state"] if sys.platform == "win32" else ["state"]
    assert (entry["causes"], entry["missing_axes"]) == (["clock"], missing)
    assert "index.txt" in json.dumps(entry["divergence"])
    assert [path.name for path in (project.root / "out").iterdir()] == ["keep.txt"]


def test_runs_that_share_a_file_do_not_disturb_each_other(project):
    body = "os.mkdir('build'); real.sleep(0.1); os.rmdir('build')"
    scenario(project, body, prelude="from mregtest.interpreter import real")
    project.run("replay", "s.py", "--runs", 4, "--jobs", 4, expect=0)


@pytest.mark.skipif(
    sys.platform != "linux" or "libpython" not in Path("/proc/self/maps").read_text(),
    reason="built-in objects move only with a shared library",
)
def test_the_address_of_a_built_in_object_is_not_the_same_in_every_world(project):
    project.write({"story.py": "def tell(): return id(None)"})
    assert project.run("replay", "story.py:tell", expect=1).scenario["causes"] == ["address"]
