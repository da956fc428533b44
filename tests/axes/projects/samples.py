"""Each function returns what one source shows."""

import asyncio
import datetime
import locale
import os
import random
import secrets
import socket
import tempfile
import threading
import time
import uuid
from concurrent import futures
from pathlib import Path


def clock(world):
    with tempfile.NamedTemporaryFile() as file:
        written = os.stat(file.name).st_mtime
    return [time.time(), time.monotonic(), time.process_time(), time.time(), written]


def entropy(world):
    return [random.random(), random.Random().random(), secrets.token_hex(), str(uuid.uuid4())]


def global_generator(world):
    return random.random()


def seeded(world):
    random.seed(3)
    return random.random()


def listing(world):
    folder = Path(tempfile.mkdtemp())
    for name in "ba":
        (folder / name).touch()
    return ["".join(os.listdir(folder)), "".join(path.name for path in folder.glob("*"))]


def temporary_name(world):
    return os.path.basename(tempfile.mktemp())


def host(world):
    return [os.getpid(), socket.gethostname(), os.cpu_count()]


def encoding(world):
    return locale.getencoding()


def zone(world):
    return datetime.datetime.fromtimestamp(10**6).astimezone().utcoffset().total_seconds()


def layout(world):
    things = [type("Thing", (), {})() for _ in range(12)]
    return sorted(range(12), key=lambda at: id(things[at]))


def thread_order(world):
    order = []
    threads = [threading.Thread(target=order.append, args=[n]) for n in range(3)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    return order


def completion_order(world):
    async def awaited():
        return [await one for one in asyncio.as_completed([asyncio.sleep(n, n) for n in (2, 1, 3)])]

    with futures.ThreadPoolExecutor(3) as pool:
        tasks = {pool.submit(time.sleep, n): n for n in (2, 1, 3)}
        return [[tasks[task] for task in futures.as_completed(set(tasks))], asyncio.run(awaited())]


def run_clock(world):
    world.clock.advance(datetime.timedelta(days=1))
    time.sleep(0.5)
    return [world.clock.now().isoformat(), time.time() - world.clock.time()]


def repeated(world):
    def call():
        world.begin("same")
        return [source(world) for source in (clock, entropy, temporary_name)]

    first = call()
    time.sleep(9)
    return [first, call()]


def shaken(world):
    before = thread_order(world)
    world.shake(0)
    world.begin("shaken")
    return [before, thread_order(world)]
