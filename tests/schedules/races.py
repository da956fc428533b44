"""Races, each with a correct twin. `NAME_racy` must be unstable, and `NAME_safe` stable."""

import asyncio
import queue
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from multiprocessing.pool import ThreadPool

MADE_AT_IMPORT = threading.RLock()
THREAD_RACES, ASYNC_RACES = [], []
total = 0


def together(*jobs):
    results = [None] * len(jobs)

    def run(index):
        results[index] = jobs[index]()

    threads = [threading.Thread(target=run, args=(index,)) for index in range(len(jobs))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def with_and_without(make_guard):
    def add(race):
        THREAD_RACES.append(race.__name__)
        globals()[f"{race.__name__}_racy"] = lambda: race(nullcontext())
        globals()[f"{race.__name__}_safe"] = lambda: race(make_guard())

    return add


class Box:
    def __init__(self, **fields):
        vars(self).update(fields)


@with_and_without(threading.Lock)
def lost_update(guard):
    box = Box(count=0)

    def add():
        with guard:
            box.count += 1

    together(add, add)
    return box.count


@with_and_without(lambda: MADE_AT_IMPORT)
def global_counter(guard):
    global total
    total = 0

    def add():
        global total
        with guard, guard:
            total += 1

    together(add, add, add)
    return total


@with_and_without(threading.Semaphore)
def closure_cell(guard):
    count = 0

    def add(_):
        nonlocal count
        with guard:
            count = count + 1

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add, range(4)))
    return count


@with_and_without(threading.Condition)
def dict_entry(guard):
    counts = {}

    def add(key):
        with guard:
            counts[key] = counts.get(key, 0) + 1

    with ThreadPool(2) as pool:
        pool.map(add, "aaaa", chunksize=1)
    return counts


@with_and_without(threading.Lock)
def check_then_act(guard):
    account = Box(balance=10)

    def withdraw():
        with guard:
            if account.balance >= 10:
                account.balance -= 10
                return True
        return False

    return sorted(together(withdraw, withdraw))


@with_and_without(threading.Lock)
def lazy_set_up(guard):
    box, made = Box(value=None), []

    def get():
        with guard:
            if box.value is None:
                made.append(1)
                box.value = "ready"

    together(get, get)
    return len(made)


@with_and_without(threading.Lock)
def published_too_early(guard):
    box = Box(table=None)

    def size():
        with guard:
            if box.table is None:
                box.table = {}
                box.table["a"] = 1
            return len(box.table)

    return together(size, size)


@with_and_without(threading.Lock)
def torn_pair(guard):
    point = Box(x=0, y=0)

    def move():
        with guard:
            point.x += 1
            point.y += 1

    def is_whole():
        with guard:
            return point.x == point.y

    return together(move, is_whole)


@with_and_without(threading.Lock)
def gone_before_use(guard):
    cache = {"key": 1}

    def read():
        with guard:
            try:
                return "key" not in cache or cache["key"] == 1
            except KeyError:
                return False

    def evict():
        with guard:
            del cache["key"]

    return together(read, evict)


@with_and_without(threading.Lock)
def changed_while_iterating(guard):
    names = {"a": 1, "b": 2}

    def walk():
        with guard:
            try:
                return all(names[name] for name in names)
            except RuntimeError:
                return False

    def add():
        with guard:
            names["c"] = 3

    return together(walk, add)


@with_and_without(threading.Lock)
def empty_then_get(guard):
    jobs = queue.Queue()
    jobs.put(1)

    def take():
        with guard:
            try:
                return jobs.empty() or bool(jobs.get_nowait())
            except queue.Empty:
                return False

    return together(take, take)


@with_and_without(threading.RLock)
def two_locked_blocks(guard):
    lock, box = threading.Lock(), Box(count=0)

    def add():
        with guard:
            with lock:
                seen = box.count
            with lock:
                box.count = seen + 1

    together(add, add)
    return box.count


@with_and_without(threading.Lock)
def after_a_barrier_and_a_sleep(guard):
    barrier, box = threading.Barrier(2), Box(next_id=0)

    def take_id():
        barrier.wait()
        time.sleep(5)
        with guard:
            taken = box.next_id
            box.next_id = taken + 1
        return taken

    return sorted(together(take_id, take_id))


@with_and_without(threading.Lock)
def two_timers(guard):
    box = Box(count=0)

    def add():
        with guard:
            box.count += 1

    timers = [threading.Timer(30, add) for _ in range(2)]
    for timer in timers:
        timer.start()
    for timer in timers:
        timer.join()
    return box.count


@with_and_without(threading.Lock)
def to_thread(guard):
    box = Box(count=0)

    def add():
        with guard:
            box.count += 1

    async def main():
        await asyncio.gather(asyncio.to_thread(add), asyncio.to_thread(add))

    asyncio.run(main())
    return box.count


@with_and_without(threading.Lock)
def lock_order(guard):
    left, right = threading.Lock(), threading.Lock()

    def transfer(first, second):
        with guard, first, second:
            return True

    return together(partial(transfer, left, right), partial(transfer, right, left))


def in_both_ways(race):
    ASYNC_RACES.append(race.__name__)
    globals()[f"{race.__name__}_racy"] = lambda: asyncio.run(race(is_safe=False))
    globals()[f"{race.__name__}_safe"] = lambda: asyncio.run(race(is_safe=True))


async def fetch(key):
    await asyncio.sleep(0.01)
    return key


async def collected(jobs, is_safe):
    finished = []

    async def collect(job):
        finished.append(await job)
        return finished[-1]

    in_order = await asyncio.gather(*map(collect, jobs))
    return in_order if is_safe else finished


@in_both_ways
async def append_on_finish(is_safe):
    return await collected(map(fetch, "abc"), is_safe)


@in_both_ways
async def executor_jobs(is_safe):
    loop = asyncio.get_running_loop()
    return await collected([loop.run_in_executor(None, str, n) for n in range(3)], is_safe)


@in_both_ways
async def ready_sockets(is_safe):
    loop, pairs = asyncio.get_running_loop(), [socket.socketpair() for _ in range(3)]
    for reader, _ in pairs:
        reader.setblocking(False)
    reads = [loop.sock_recv(reader, 1) for reader, _ in pairs]
    receiving = asyncio.gather(collected(reads, is_safe))
    await asyncio.sleep(1)
    for number, (_, writer) in enumerate(pairs):
        writer.send(b"%d" % number)
    return (await receiving)[0]


@in_both_ways
async def first_wins(is_safe):
    answers = asyncio.Queue()

    async def ask(key):
        answers.put_nowait(await fetch(key))

    async with asyncio.TaskGroup() as group:
        for key in "abc":
            group.create_task(ask(key))
    found = [answers.get_nowait() for _ in "abc"]
    return min(found) if is_safe else found[0]


@in_both_ways
async def last_write_wins(is_safe):
    box, guard = Box(value=None), asyncio.Lock() if is_safe else nullcontext()

    async def store(key):
        async with guard:
            box.value = await fetch(key)

    await asyncio.gather(store("old"), store("new"))
    return box.value


@in_both_ways
async def timeout_as_long_as_the_work(is_safe):
    work = asyncio.ensure_future(fetch("a"))
    expired = asyncio.ensure_future(asyncio.sleep(0.02 if is_safe else 0.01, "late"))
    return (await collected([work, expired], is_safe=False))[0]
