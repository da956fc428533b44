"""A secret sent or received while recording is in no cassette, trace or report."""

import base64
import json

from cassettes.kit import only_clients

SENT = {
    "BEARER": "bearer-5e0c71aa93",
    "QUERY": "query/91+b07d 3c",
    "PASSWORD": "pässword-22c8e1",
    "BASIC": "basic-60d4f7be",
    "BOT_TOKEN": "path-0b3e55d7c1",
}
SCENARIOS = """
    import asyncio
    import os

    import aiohttp
    import mregtest
    import requests

    URL = os.environ["SERVICE"]
    BEARER, QUERY, PASSWORD, BASIC = os.environ["VALUES"].split(",")
    HEADERS = {"Authorization": f"Bearer {BEARER}"}

    async def visit():
        async with aiohttp.ClientSession(URL, cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
            token = (await (await session.post("/login")).json())["access_token"]
            answer = await session.get("/private", headers={"X-Visitor": token})
            return answer.status, token, await answer.json()

    @mregtest.scenario(cassette="secrets")
    def talk(run):
        run.emit("before any request", values=[BEARER, QUERY, PASSWORD, BASIC])
        answers = [
            requests.post(f"{URL}/say", f"before it is known as a secret: {BASIC}"),
            requests.post(f"{URL}/echo", params={"api_key": QUERY}, headers=HEADERS,
                          json={"user": {"password": PASSWORD}}),
            requests.post(f"{URL}/echo/{os.environ['BOT_TOKEN']}", auth=("ann", BASIC),
                          data={"password": PASSWORD}),
            requests.get(f"{URL}/spell", headers=HEADERS),
        ]
        run.emit("answers", all=[(one.url, dict(one.headers), one.text) for one in answers])
        status, *rest = asyncio.run(visit())
        assert status == 200
        if os.environ.get("FAIL"):
            denied = requests.get(f"{URL}/denied", params={"api_key": QUERY}, headers=HEADERS)
            raise RuntimeError(f"{BEARER[:-3]}... {QUERY} {rest} {denied.json()}")
        return rest
"""


def test_no_secret_is_stored_or_shown(project, service):
    project.write({"scenarios.py": SCENARIOS, **only_clients("aiohttp", "requests", "urllib3")})
    *values, bot = SENT.values()
    env = {**service.env, "VALUES": ",".join(values), "BOT_TOKEN": bot}
    failing = {**env, "FAIL": "1"}
    results = [
        project.run(*arguments, "scenarios.py", "--json", "../report.json", expect=code, env=own)
        for code, own, *arguments in [
            (0, env, "cassettes", "record"),
            (0, env, "record", "--runs", 1),
            (1, failing, "cassettes", "drift"),
            (1, failing, "replay", "--runs", 1),
        ]
    ]
    assert "RuntimeError: REDACTED" in results[2].output
    assert "/denied?api_key=REDACTED" in results[3].output
    files = [path.read_text("utf-8") for path in project.root.glob("replays/**/*.*")]
    assert len(files) == 3
    texts = files + [f"{result.output} {json.dumps(result.report)}" for result in results]
    everything = "\n".join(texts)
    for secret in (*SENT.values(), service.token, service.cookie):
        assert secret[-6:] not in everything
        assert secret[-9:-3] not in everything
        for shift in range(3):
            assert base64.b64encode(secret[shift:].encode()).decode()[:12] not in everything
    exchanges = json.loads((project.root / "replays/cassettes/secrets.json").read_bytes())
    lines = exchanges["scenarios"]["talk"][3]["response"]["lines"]
    assert "".join(json.loads(line[5:])["text"] for line in lines if line) == "Bearer REDACTED"

    others = {"VALUES": "other-key-1,other-key-2,other-key-3,other-key-4"}
    others["BOT_TOKEN"] = "another-token-5"
    project.run("replay", "scenarios.py", "--runs", 2, expect=0, env={**env, **others})
