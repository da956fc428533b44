"""`cassettes record`, `check` and `drift`, and what `replay` and `mutate` make of a miss."""

import json

import pytest

from cassettes.kit import ONLY_URLLIB

CHAT = """
    import json
    import os
    import urllib.request

    def ask(topics):
        prompt = "Tell me about\\n" + " ".join(sorted(topics))
        body = json.dumps({"prompt": prompt}).encode()
        try:
            urllib.request.urlopen(os.environ["SERVICE"] + "/say", body).close()
        except Exception:
            pass
        return "done"
"""
SCENARIO = """
    import mregtest
    from chat import ask

    @mregtest.scenario(cassette="chat")
    def talk():
        return ask(["owls", "bats"])
"""
TEST = """
    import pytest
    from chat import ask

    @pytest.mark.mregtest(cassette="chat")
    def test_talk():
        assert ask(["voles", "moles"]) == "done"
"""
CONFIG = """
    [tool.mregtest]
    packages = ["chat"]
    scenarios = ["scenarios.py", "test_chat.py"]
"""
SHUFFLE = """
    import libcst.matchers as m
    import mregtest

    @mregtest.operator("unsort", matches=m.Call(func=m.Name("sorted")), examples={"sorted(x)": "x"})
    def unsort(node, site):
        '''The order is left as it came.'''
        yield node.args[0].value
"""
CASSETTE, LOCK = "replays/cassettes/chat.json", "replays/cassettes.lock"


@pytest.fixture
def chat(project, service):
    files = {"scenarios.py": SCENARIO, "test_chat.py": TEST, "pyproject.toml": CONFIG}
    return project.write({"chat/__init__.py": CHAT, **files, **ONLY_URLLIB})


def stored(project):
    return [(project.root / name).read_bytes() for name in (CASSETTE, LOCK)]


def statuses(project, *arguments, expect, env=None):
    result = project.run(
        "cassettes", *arguments, "--json", "../report.json", expect=expect, env=env
    )
    return {entry["name"]: entry["status"] for entry in result.report["cassettes"]}


@pytest.mark.parametrize(
    ("target", "oracle", "times"),
    [
        ("test_chat.py", "trace", 1),
        pytest.param("scenarios.py", "trace", 2, marks=pytest.mark.thorough),
        pytest.param("scenarios.py", "assertions", 1, marks=pytest.mark.thorough),
        pytest.param("test_chat.py", "assertions", 1, marks=pytest.mark.thorough),
    ],
)
@pytest.mark.thorough
def test_a_swallowed_miss_flags_a_mutant_and_fails_replay(chat, service, target, oracle, times):
    chat.run("cassettes", "record", expect=0, env=service.env)
    connections = service.connections
    chat.write({"unsort.py": SHUFFLE})
    mutate = ["mutate", "--plugin", "unsort.py", "--operators", "unsort", "--runs", 1, "--no-cache"]
    mutate += ["--scenario", target, "--oracle", oracle]
    hashes = set()
    for _ in range(times):
        (mutant,) = chat.run(*mutate, expect=0, env=service.env).mutants
        assert mutant["verdict"] == "flagged"
        # A test's trace holds the request itself, which comes before the miss.
        first = "voles moles" if target == "test_chat.py" else "CassetteMiss"
        assert first in mutant["divergence"]["actual"] or oracle == "assertions"
        hashes.add(mutant["hash"])
    assert len(hashes) == 1

    chat.edit("chat/__init__.py", "Tell me", "Sing")
    result = chat.run("replay", "--runs", 1, expect=1, env=service.env)
    for name, scenario in (("talk", "scenarios.py:talk"), ("test_talk", "test_chat.py::test_talk")):
        entry = result.scenarios[name]
        assert entry["verdict"] == "error"
        assert f"nearest recorded request is POST {service.env['SERVICE']}/say" in entry["reason"]
        assert "- body.prompt | Tell me about\n  + body.prompt | Sing about\n" in entry["reason"]
        assert f"mregtest cassettes record {scenario}" in result.output
    assert service.connections == connections


@pytest.mark.thorough
def test_drift_and_a_failed_recording_write_nothing(chat, service):
    assert statuses(chat, "record", expect=0, env=service.env) == {"chat": "recorded"}
    before = stored(chat)
    one = ["scenarios.py"]
    assert statuses(chat, "record", *one, expect=0, env=service.env) == {"chat": "unchanged"}
    service.serial = 2
    ignoring = ["drift", *one, "--ignore", "body.id"]
    assert statuses(chat, *ignoring, expect=0, env=service.env) == {"chat": "unchanged"}
    service.mood = "cross"
    output = chat.run("cassettes", *ignoring, expect=1, env=service.env).output
    assert '- body.mood = "calm"\n      + body.mood = "cross"' in output
    assert stored(chat) == before

    assert statuses(chat, "record", *one, expect=0, env=service.env) == {"chat": "recorded"}
    after = stored(chat)
    takes = json.loads(after[0])["scenarios"]
    assert "cross" in str(takes["talk"])
    assert "calm" in str(takes["test_chat.py::test_talk"])

    service.stop()
    output = chat.run("cassettes", "record", *one, expect=1, env=service.env).output
    assert "got no response" in output
    assert stored(chat) == after


@pytest.mark.parametrize("fault", ["edited", pytest.param("unlisted", marks=pytest.mark.thorough)])
def test_a_cassette_must_match_the_lock(chat, service, fault):
    assert statuses(chat, "check", "scenarios.py", expect=1) == {"chat": "missing"}
    chat.run("cassettes", "record", "scenarios.py", expect=0, env=service.env)
    connections = service.connections
    cassette, lock = stored(chat)
    chat.write({CASSETTE: cassette.replace(b"\n", b"\r\n"), "replays/cassettes/x.json": cassette})
    assert statuses(chat, "check", "scenarios.py", expect=1) == {"chat": "ok", "x": "unlisted"}

    faulty_files = {
        "edited": {CASSETTE: cassette.replace(b"calm", b"glad")},
        "unlisted": {CASSETTE: cassette, LOCK: lock.splitlines(keepends=True)[0]},
    }
    chat.write(faulty_files[fault])
    assert statuses(chat, "check", "scenarios.py", expect=1)["chat"] == fault
    entries = chat.run("replay", "--runs", 1, expect=1, env=service.env).scenarios.values()
    assert [entry["verdict"] for entry in entries] == ["error", "error"]
    assert all(fault in entry["reason"] for entry in entries)
    assert service.connections == connections


@pytest.mark.thorough
def test_the_cassette_is_part_of_the_cache_key(chat, service):
    chat.write({"unsort.py": SHUFFLE})
    chat.run("cassettes", "record", "scenarios.py", expect=0, env=service.env)
    mutate = ["mutate", "--plugin", "unsort.py", "--operators", "unsort", "--runs", 1]
    mutate += ["--scenario", "scenarios.py"]
    chat.run(*mutate, expect=0, env=service.env)
    assert chat.run(*mutate, expect=0, env=service.env).report["work"]["run"] == 0
    chat.edit(CASSETTE, "calm", "glad")
    chat.run(*mutate, expect=3, env=service.env)


def test_other_connections_are_refused(project, service):
    project.write(ONLY_URLLIB).write(
        {
            "scenarios.py": f"""
            import socket
            import mregtest

            @mregtest.scenario(cassette="raw")
            def raw():
                try:
                    socket.create_connection(("127.0.0.1", {service.server_port})).close()
                except OSError:
                    pass
            """
        }
    )
    output = project.run("cassettes", "record", "scenarios.py", expect=1).output
    assert "unplayable" in output
    assert service.connections == 1
    reason = project.run("replay", "scenarios.py", "--runs", 1, expect=1).scenario["reason"]
    assert f"a connection to 127.0.0.1:{service.server_port} was refused" in reason
    assert service.connections == 1


def test_recording_has_the_real_clock_and_the_usual_run_clock(project, service):
    project.write(ONLY_URLLIB).write(
        {
            "scenarios.py": """
            import os, time, urllib.request
            import mregtest

            @mregtest.scenario(cassette="timed")
            def timed(run):
                run.clock.advance(5)
                url = f"{os.environ['SERVICE']}/say?at={run.clock.time()}&n={run.rng.random()}"
                headers = {"X-Clock": str(time.time())}
                urllib.request.urlopen(urllib.request.Request(url, headers=headers)).close()
            """
        }
    )
    project.run("cassettes", "record", "scenarios.py", expect=0, env=service.env)
    assert "at=1577836805.0" in (project.root / "replays/cassettes/timed.json").read_text()
    written = (project.root / "scenarios.py").stat().st_mtime
    assert abs(float(service.last_headers["X-Clock"]) - written) < 600


def test_without_the_extra_the_error_says_what_to_install(chat):
    chat.write({"vcr.py": "raise ModuleNotFoundError(\"No module named 'vcr'\")"})
    entry = chat.run("replay", "scenarios.py", "--runs", 1, expect=1).scenario
    assert entry["verdict"] == "error"
    assert "pip install vcrpy" in entry["reason"]


@pytest.mark.thorough
def test_a_drawn_input_that_the_cassette_lacks_is_no_error(chat, service):
    chat.edit("scenarios.py", '"chat")', '"chat", inputs=st.sampled_from(["owls", "elks"]))')
    chat.edit("scenarios.py", "import mregtest", "import mregtest, hypothesis.strategies as st")
    chat.edit(
        "scenarios.py", 'talk():\n    return ask(["owls"', "talk(run):\n    return ask([run.input"
    )
    chat.run("cassettes", "record", "scenarios.py", expect=0, env=service.env)
    entry = chat.run("replay", "scenarios.py", "--runs", 1, expect=0, env=service.env).scenario
    assert "the cassette lacks" in entry["reason"]
