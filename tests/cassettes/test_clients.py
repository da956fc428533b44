import json
import re

from blake3 import blake3

ANSWERS = {
    "urllib": ["urllib", ["Server", "Date", "Content-Type", "Content-Length"]],
    "requests": [[1, 2], "requests", "unzipped", True, 200, 3, list("abcdef")],
    "httpx": ["httpx", "unzipped", 'data: {"text": "one"}', {"$tuple": [["x", "y"], 3]}, 204],
    "aiohttp": {"$tuple": [{"$tuple": ['{"by": "aiohttp"}', 1]}, 3, "unzipped", 200]},
}


def test_every_client_replays_without_the_service(project, service):
    project.copy("tests/cassettes/projects/clients")
    project.run("cassettes", "record", "scenarios.py", expect=0, env=service.env)
    connections = service.connections
    project.run("record", "scenarios.py", "--runs", 2, expect=0, env=service.env)

    assert service.connections == connections
    (record,) = (project.root / "replays").rglob("*.trace")
    events = dict(map(json.loads, re.findall(r"^\[.*", record.read_text(), re.MULTILINE)))
    assert events["result"] == {**ANSWERS, "httpx2": ANSWERS["httpx"]}
    cassette = (project.root / "replays/cassettes/all/clients.json").read_bytes()
    digest = blake3(cassette).hexdigest()
    assert events["constants"] == {"cassette all/clients": digest}
    assert f"{digest}  all/clients\n" in (project.root / "replays/cassettes.lock").read_text()
    assert b"/never" not in cassette
