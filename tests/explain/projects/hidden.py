"""Bugs among innocent uses of the same source. A comment names each line at fault."""

import decimal
import gc
import hashlib
import os
import random
import tempfile
import threading
import time
from datetime import datetime

from mregtest import scenario

NOON = 1_600_000_000


def now():
    return time.time()


def stamp(at=None):
    return int(at or now())


@scenario
def clock():
    started = now()
    late = time.time() - started > 60
    label = stamp()  # clock
    return late, label


@scenario
def entropy():
    random.random()
    roll = random.getrandbits(40)  # entropy
    random.random()
    return roll


@scenario
def timezone():
    time.localtime(NOON)
    hour = datetime.fromtimestamp(NOON).hour  # timezone
    return hour + time.gmtime(NOON).tm_hour


@scenario
def host():
    builder = os.environ["USER"]  # host
    header = f"built by {builder}"
    return hashlib.sha256(header.encode()).hexdigest()


@scenario
def path():
    with tempfile.TemporaryDirectory() as folder:
        page = os.path.join(folder, "index.md")
        lines = ["title"]
        lines.append(f"source: {page}")  # path
        return "\n".join(lines)


@scenario
def address():
    shapes = [object(), object()]
    seen = {id(shape) for shape in shapes}
    clip = object()
    name = f"clip{id(clip)}"  # address
    return name, [id(shape) in seen for shape in shapes]


@scenario
def schedule():
    done = []

    def work(number):
        done.append(number)

    threads = [threading.Thread(target=work, args=[number]) for number in range(3)]
    for thread in threads:
        thread.start()  # schedule
    for thread in threads:
        thread.join()
    return done


class Style:
    uses = 0

    def __init__(self, options={"width": 80}, **changes):  # noqa: B006
        Style.uses += 1
        options.update(changes)  # state
        self.width = options["width"]


@scenario
def state():
    return Style().width, Style(width=40).width


@scenario
def precision():
    third = decimal.Decimal(1) / 3
    decimal.getcontext().prec = 5  # precision
    return third


@scenario
def stable():
    return sorted({"b", "a"})


@scenario
def malformed_note():
    """Break the search, by adding a note with no fields to those of the experiment."""
    for context in gc.get_objects():
        if type(context).__name__ == "ExperimentContext":
            context.note("site")
    return time.time_ns()
