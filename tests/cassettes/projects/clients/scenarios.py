import asyncio
import io
import json
import os
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import httpx2
import requests

import mregtest

URL = os.environ["SERVICE"]


def with_urllib():
    with urllib.request.urlopen(f"{URL}/say", b"urllib") as response:
        yield json.load(response)["said"]
        yield [name for name, _ in response.getheaders()]


def with_requests():
    with requests.Session() as session:
        yield [session.get(f"{URL}/count").json() for _ in range(2)]
        yield session.post(f"{URL}/moved", data="requests").json()["said"]
        yield session.get(f"{URL}/zipped").json()
        yield session.get(f"{URL}/binary").content == bytes(range(256))
        yield session.post(f"{URL}/say", files={"file": io.BytesIO(b"upload")}).status_code
        yield len([line for line in session.get(f"{URL}/stream", stream=True).iter_lines() if line])
    with ThreadPoolExecutor(4) as pool:
        yield list(
            pool.map(lambda word: requests.post(f"{URL}/say", word).json()["said"], "abcdef")
        )


def with_httpx(library):
    async def concurrently():
        async with library.AsyncClient(base_url=URL, verify=False) as client:
            posts = await asyncio.gather(*(client.post("/say", content=word) for word in "xy"))
            async with client.stream("GET", "/stream") as stream:
                lines = [line async for line in stream.aiter_lines() if line]
            return [post.json()["said"] for post in posts], len(lines)

    with library.Client(base_url=URL, verify=False) as client:
        yield client.post("/say", content=iter([b"ht", b"tpx"])).json()["said"]
        yield client.get("/zipped").json()
        with client.stream("GET", "/stream") as stream:
            yield next(stream.iter_lines())
    yield asyncio.run(concurrently())
    in_process = library.MockTransport(lambda request: library.Response(204))
    yield library.Client(transport=in_process).get(f"{URL}/never").status_code


async def with_aiohttp():
    form = aiohttp.FormData()
    form.add_field("file", io.BytesIO(b"upload"), filename="file")
    async with aiohttp.ClientSession(URL) as session:
        async with session.post("/moved", json={"by": "aiohttp"}) as moved:
            said = (await moved.json())["said"], len(moved.history)
        async with session.get("/stream", params={"b": 1, "a": 2}) as stream:
            lines = [line async for line in stream.content if line.strip()]
        zipped = await (await session.get("/zipped")).json()
        return said, len(lines), zipped, (await session.post("/say", data=form)).status


@mregtest.scenario(cassette="all/clients")
def clients():
    return {
        "urllib": list(with_urllib()),
        "requests": list(with_requests()),
        "httpx": list(with_httpx(httpx)),
        "httpx2": list(with_httpx(httpx2)),
        "aiohttp": asyncio.run(with_aiohttp()),
    }
