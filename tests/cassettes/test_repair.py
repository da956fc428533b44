"""The repair example, in few runs. tests/real has the full check, all of it through the SDK."""

import pytest

from cassettes.kit import BRANCHES, FAULTS, ONLY_URLLIB

# The same request as the SDK's, from a module that imports in no time.
PLAIN_MODEL = """
    import json
    import urllib.request
    from types import SimpleNamespace

    from repair.prompt import SYSTEM

    MODEL, MAX_TOKENS = "repair-small", 200

    def complete(prompt):
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
        body = {"model": MODEL, "max_tokens": MAX_TOKENS, "temperature": 0, "messages": messages}
        url = "http://127.0.0.1:8471/v1/chat/completions"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            return json.load(response, object_hook=lambda fields: SimpleNamespace(**fields))
"""


@pytest.fixture
def example(project):
    """With the simplest input alone, which is the one that the records hold."""
    project.copy("examples/repair")
    project.edit("scenarios.py", "from hypothesis import strategies as st\n", "")
    project.edit("scenarios.py", "inputs=st.", "# ")
    project.edit("scenarios.py", "run.input", "1, 5_000")
    return project


@pytest.mark.thorough
def test_each_branch_replays_as_recorded_through_the_sdk(example):
    assert len(list(example.root.glob("replays/*.trace"))) == len(BRANCHES)
    scenarios = example.run("replay", "--runs", 1, expect=0).scenarios
    assert {name: it["verdict"] for name, it in scenarios.items()} == dict.fromkeys(
        BRANCHES, "stable"
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_gets_its_own_diagnosis(example, fault):
    example.write({"repair/model.py": PLAIN_MODEL, **ONLY_URLLIB})
    FAULTS[fault].check(example, runs=3 if "set" in fault else 1)
