"""The repair example as it is committed, with its SDK, its inputs and 50 runs a branch."""

import json
import subprocess
import sys

import pytest

from cassettes.kit import BRANCHES, FAULTS
from support import MREGTEST, environment


@pytest.fixture
def example(project):
    return project.copy("examples/repair")


@pytest.mark.parametrize("branch", BRANCHES)
def test_a_branch_replays_50_times_without_its_server(example, branch):
    (record,) = example.root.glob(f"replays/*-{branch}-*.trace")
    heading, _, trace = record.read_text().partition("\n}\n")
    command = [*MREGTEST, "replay", f"scenarios.py:{branch}", "--runs=50", "--json=report.json"]
    subprocess.run(command, cwd=example.root, env=environment(), check=True)
    (entry,) = json.loads((example.root / "report.json").read_bytes())["scenarios"]

    assert entry["hashes"] == [json.loads(heading + "}")["hash"]] * 50
    _constants, *tape, (_, diff) = map(json.loads, trace.splitlines())
    assert len(tape) == 10
    assert diff.startswith("--- a/")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_gets_its_own_diagnosis(example, fault):
    FAULTS[fault].check(example, runs=3 if "set" in fault else 1)


def test_the_cassettes_are_what_the_server_says(example):
    def cassettes():
        return [path.read_text() for path in sorted(example.root.glob("replays/cassettes/*"))]

    committed = cassettes()
    command = [sys.executable, "server.py", "0"]
    with subprocess.Popen(command, cwd=example.root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            env = {"REPAIR_MODEL_URL": url, "NO_PROXY": "127.0.0.1"}
            example.run("cassettes", "record", expect=0, env=env)
        finally:
            server.terminate()
    assert cassettes() != committed
    assert [text.replace(url, "http://127.0.0.1:8471/v1") for text in cassettes()] == committed
