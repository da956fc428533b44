"""Planted bugs, named `<axis>__<shape>`. Each is followed by its clean twin."""

import asyncio
import collections
import functools
import getpass
import gzip
import io
import itertools
import os
import platform
import random
import secrets
import sqlite3
import tempfile
import threading
import time
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, date, datetime
from multiprocessing.pool import ThreadPool
from pathlib import Path

from mregtest import scenario

WORDS = ["ash", "beech", "cedar", "elm", "fir", "oak"]
NOON = 1_600_000_000


class Node:
    def __init__(self, name):
        self.name = name


def in_folder(look, names=("a.txt", "b.txt")):
    with tempfile.TemporaryDirectory() as name:
        for file in names:
            Path(name, file).write_bytes("é".encode())
        return look(Path(name))


def in_threads(work):
    threads = [threading.Thread(target=work, args=[n]) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def slow_square(n):
    time.sleep(0.01 * n)
    return n * n


@scenario
def hash_order__joined_set():
    return ",".join(set(WORDS))


@scenario
def hash_order__joined_set_clean():
    return ",".join(sorted(set(WORDS)))


@scenario
def hash_order__tie_in_max():
    return max({"ash", "elm", "fir", "oak"}, key=len)


@scenario
def hash_order__tie_in_max_clean():
    return max({"ash", "elm", "fir", "oak"}, key=lambda word: (len(word), word))


@scenario
def hash_order__shard():
    return hash("tenant") % 64


@scenario
def hash_order__shard_clean():
    return sum(b"tenant") % 64


@scenario
def dir_order__listdir():
    return in_folder(os.listdir)


@scenario
def dir_order__listdir_clean():
    return sorted(in_folder(os.listdir))


@scenario
def dir_order__first_match():
    return in_folder(lambda folder: next(folder.rglob("*.txt")).name)


@scenario
def dir_order__first_match_clean():
    return in_folder(lambda folder: min(folder.rglob("*.txt")).name)


@scenario
def dir_order__walk():
    return in_folder(lambda folder: [files for _, _, files in os.walk(folder)])


@scenario
def dir_order__walk_clean():
    return in_folder(lambda folder: [sorted(files) for _, _, files in os.walk(folder)])


@scenario
def clock__year():
    return datetime.now(UTC).year


@scenario
def clock__year_clean(run):
    return run.clock.now().year


@scenario
def clock__duration():
    start = time.perf_counter()
    time.sleep(3600)
    return time.perf_counter() - start


@scenario
def clock__duration_clean(run):
    time.sleep(3600)
    return run.clock.monotonic()


@scenario
def clock__gzip_header():
    packed = io.BytesIO()
    gzip.GzipFile(fileobj=packed, mode="wb").close()
    return packed.getvalue()


@scenario
def clock__gzip_header_clean():
    packed = io.BytesIO()
    gzip.GzipFile(fileobj=packed, mode="wb", mtime=0).close()
    return packed.getvalue()


@scenario
def clock__file_time():
    return in_folder(lambda folder: int((folder / "a.txt").stat().st_mtime))


@scenario
def clock__file_time_clean():
    return in_folder(lambda folder: (folder / "a.txt").stat().st_size)


@scenario
async def clock__loop_time():
    await asyncio.sleep(60)
    return asyncio.get_running_loop().time()


@scenario
async def clock__loop_time_clean(run):
    await asyncio.gather(asyncio.sleep(60), asyncio.sleep(1 / 3))
    return run.clock.time()


@scenario
def entropy__global_generator():
    return random.sample(WORDS, 3)


@scenario
def entropy__global_generator_clean(run):
    return run.rng.sample(WORDS, 3)


@scenario
def entropy__unseeded():
    return random.Random().random()


@scenario
def entropy__unseeded_clean():
    return random.Random(1).random()


@scenario
def entropy__identifier():
    return [str(uuid.uuid4()), secrets.token_hex(4)]


@scenario
def entropy__identifier_clean():
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "order/1"))


@scenario
def timezone__from_timestamp():
    return datetime.fromtimestamp(NOON).hour


@scenario
def timezone__from_timestamp_clean():
    return datetime.fromtimestamp(NOON, UTC).hour


@scenario
def timezone__naive_to_timestamp():
    return datetime(2021, 6, 1).timestamp()


@scenario
def timezone__naive_to_timestamp_clean():
    return datetime(2021, 6, 1, tzinfo=UTC).timestamp()


@scenario
def timezone__day():
    return date.fromtimestamp(NOON)


@scenario
def timezone__day_clean():
    return time.strftime("%F", time.gmtime(NOON))


@scenario
def locale__read():
    return in_folder(lambda folder: (folder / "a.txt").read_text())


@scenario
def locale__read_clean():
    return in_folder(lambda folder: (folder / "a.txt").read_text(encoding="utf-8"))


@scenario
def locale__lossy_write():
    text = io.TextIOWrapper(io.BytesIO(), errors="replace", write_through=True)
    text.write("é")
    return text.buffer.getvalue()


@scenario
def locale__lossy_write_clean():
    return "é".encode(errors="replace")


@scenario
def path__absolute():
    return in_folder(lambda folder: str(folder / "a.txt"))


@scenario
def path__absolute_clean():
    return in_folder(lambda folder: str((folder / "a.txt").relative_to(folder)))


@scenario
def path__temporary_name():
    return in_folder(lambda folder: folder.name)


@scenario
def path__temporary_name_clean():
    return in_folder(lambda folder: folder.is_dir())


@scenario
def path__home():
    return os.path.expanduser("~/.cache")


@scenario
def path__home_clean():
    return os.path.basename(os.path.expanduser("~/.cache"))


@scenario
def address__default_repr():
    return f"visited {Node('a')}"


@scenario
def address__default_repr_clean():
    return f"visited {Node('a').name}"


@scenario
def address__set_of_objects():
    return [node.name for node in {Node(word) for word in WORDS}]


@scenario
def address__set_of_objects_clean():
    return [node.name for node in dict.fromkeys(Node(word) for word in WORDS)]


@scenario
def address__tie_broken_by_id():
    return [node.name for node in sorted(map(Node, WORDS), key=id)]


@scenario
def address__tie_broken_by_id_clean():
    nodes = [Node(word) for word in WORDS]
    return len({id(node) for node in nodes})


@scenario
def schedule__appending_threads():
    order = []
    in_threads(order.append)
    return order


@scenario
def schedule__appending_threads_clean():
    slots = [None] * 4
    in_threads(lambda n: slots.__setitem__(n, slow_square(n)))
    return slots


@scenario
def schedule__as_completed():
    with ThreadPoolExecutor(4) as pool:
        return [f.result() for f in as_completed([pool.submit(slow_square, n) for n in range(4)])]


@scenario
def schedule__as_completed_clean(run):
    with ThreadPoolExecutor(4) as pool:
        return [*pool.map(slow_square, range(4)), run.clock.monotonic()]


@scenario
def schedule__imap_unordered():
    with ThreadPool(2) as pool:
        return list(pool.imap_unordered(slow_square, range(4)))


@scenario
def schedule__imap_unordered_clean():
    with ThreadPool(2) as pool:
        return sorted(pool.imap_unordered(slow_square, range(4)))


@scenario
async def schedule__awaited():
    return [await one for one in asyncio.as_completed([asyncio.sleep(1, n) for n in range(4)])]


@scenario
async def schedule__awaited_clean():
    return await asyncio.gather(*(asyncio.sleep(1, n) for n in range(4)))


@scenario
def host__pid():
    return f"job-{os.getpid()}"


@scenario
def host__pid_clean():
    return os.getpid() == os.getpid()


@scenario
def host__built_by():
    return f"{getpass.getuser()}@{platform.node()}"


@scenario
def host__built_by_clean():
    return platform.system()


@scenario
def host__chunks():
    return [WORDS[start :: os.cpu_count()] for start in range(os.cpu_count())]


@scenario
def host__chunks_clean():
    return sorted(word for n in range(os.cpu_count()) for word in WORDS[n :: os.cpu_count()])


@scenario
def host__file_mode():
    return in_folder(lambda folder: (folder / "a.txt").stat().st_mode)


@scenario
def host__file_mode_clean():
    return in_folder(lambda folder: (folder / "a.txt").stat().st_mode & 0o700)


SERIAL = itertools.count()


@scenario
def state__counter():
    return next(SERIAL)


@scenario
def state__counter_clean():
    return next(itertools.count())


@functools.cache
def cached_words(caller):
    return list(WORDS)


@scenario
def state__changed_cache():
    return cached_words("bug").pop()


@scenario
def state__changed_cache_clean():
    return list(cached_words("twin")).pop()


def words_by(query):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE words (word)")
    database.executemany("INSERT INTO words VALUES (?)", zip(WORDS))
    return database.execute(query).fetchall()


@scenario
def row_order__select():
    return words_by("SELECT word FROM words")


@scenario
def row_order__select_clean():
    return words_by("SELECT word FROM words ORDER BY word")


def is_kept(holder):
    """Whether an object that only a cycle and `holder` refer to lives through some allocations."""
    node = Node("a")
    node.name = node
    holder.append(node)
    reference = weakref.ref(node)
    del node, holder
    return len([[n] for n in range(300)]) and reference() is not None


@scenario
def gc__dropped_reference():
    return is_kept(collections.deque(maxlen=0))


@scenario
def gc__dropped_reference_clean():
    holder = []
    return is_kept(holder)
