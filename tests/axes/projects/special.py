"""Functions that each need a process or a world of their own."""

import json
import os
import random
import sys
import time
from pathlib import Path

from mregtest.interpreter import real

random.seed(7)


def _in_child(fork):
    reader, writer = os.pipe()
    pid = fork()
    if pid == 0:
        os.write(writer, json.dumps(_facts()).encode())
        os._exit(0)
    os.waitpid(pid, 0)
    return json.loads(os.read(reader, 1000))


def _facts():
    return [os.getpid(), os.getppid(), random.random(), os.urandom(4).hex()]


def seeded_at_import(world):
    return random.random()


def forks(world):
    own, first, second = _in_child(world.fork), _in_child(os.fork), _in_child(os.fork)
    return {"own": own, "first": first, "second": second, "parent": _facts()}


def first_process_starts_late(world):
    import multiprocessing

    process = multiprocessing.get_context("fork").Process()
    start = real.monotonic()
    process.start()
    process.join()
    return real.monotonic() - start >= 0.06


def real_sleep(world):
    start = real.monotonic()
    time.sleep(0.02)
    return real.monotonic() - start >= 0.02


def live(world):
    from multiprocessing.pool import ThreadPool

    with ThreadPool(2) as pool:
        order = list(pool.imap_unordered(abs, range(3)))
    lag = max(abs(now - real.time_ns() / 1e9) for now in (time.time(), world.clock.time()))
    return [order, lag < 60, os.getpid() == real.getpid()]


def numpy_sources(world):
    import numpy

    def call():
        world.begin("same")
        return [numpy.random.random(), numpy.random.default_rng().random()]

    first, second = call(), call()
    world.begin("global")
    untouched = sorted(world.touched)
    numpy.random.random()
    return [first, second, untouched, sorted(world.touched)]


def observed(world):
    callers = []

    def observer(axis):
        frame = sys._getframe()
        while frame.f_code.co_name not in ("plain", "own"):
            frame = frame.f_back
        callers.append([frame.f_code.co_name, axis])
        return frame.f_code.co_name == "plain"

    def plain():
        return [time.gmtime().tm_year, random.random(), os.getpid()]

    def own():
        return time.gmtime().tm_year

    random.seed()
    world.begin("observed")
    world.observe(observer)
    values = [plain(), own()]
    world.observe(lambda axis: False)
    return [*values, callers]


def classes_imported_later(world):
    import unittest
    from datetime import datetime
    from zoneinfo import ZoneInfo

    import time_machine

    @time_machine.travel(datetime(1999, 3, 3, tzinfo=ZoneInfo("Asia/Tokyo")))
    class Travelling(unittest.TestCase):
        pass

    Travelling.setUpClass()
    seen = [time.gmtime().tm_year, time.tzname[0]]
    Travelling.tearDownClass()
    return seen


def pytest_imported_later(world):
    import pytest

    Path("test_travel.py").write_text(
        "import time\n"
        "def test_travel(time_machine):\n"
        "    time_machine.move_to(5, tick=False)\n"
        "    assert time.time() == 5\n",
        encoding="utf-8",
    )
    code = pytest.main(["-q", "-W", "error", "-p", "time_machine", "test_travel.py"])
    return [int(code), time.gmtime().tm_year]
