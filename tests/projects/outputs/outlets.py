"""Each function puts out a sorted set in another way, and returns nothing of it."""

import asyncio
import csv
import json
import logging
import os
import queue
import shutil
import sqlite3
import subprocess
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

log = logging.getLogger(__name__)
TAGS = {"pear", "apple", "fig", "kiwi", "plum", "lime", "date"}


def notify(message):
    """Tests patch this."""


def to_mock(llm):
    llm(prompt=", ".join(sorted(TAGS)))


def to_fake(client):
    client.complete(sorted(TAGS))


def to_callback(on_tag):
    for tag in sorted(TAGS):
        on_tag(tag)


def to_append(on_tag):
    for tag in sorted(TAGS):
        on_tag(tag)


def to_patched():
    notify(sorted(TAGS))


def to_patched_append():
    notify(sorted(TAGS))


async def to_async_mock(llm):
    await llm(sorted(TAGS))


async def to_tasks(llm):
    await asyncio.gather(*(llm(tag) for tag in sorted(TAGS)))


def to_fake_from_a_pool(llm):
    with ThreadPoolExecutor(2) as pool:
        pool.submit(llm, sorted(TAGS))


def to_file(path):
    path.write_text(json.dumps(sorted(TAGS)), encoding="utf-8")


def to_replaced_file(folder):
    descriptor, name = tempfile.mkstemp(dir=folder)
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(str(sorted(TAGS)))
    os.replace(name, os.path.join(folder, "out.txt"))


def to_temporary_file(folder):
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(str(sorted(TAGS)).encode())


def to_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        for tag in sorted(TAGS):
            archive.writestr(zipfile.ZipInfo(tag), tag)


def to_large_file(path):
    path.write_text(f"{path}\n" * 9000 + str(sorted(TAGS)), encoding="utf-8")


def to_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table tags (tag)")
        database.executemany("insert into tags values (?)", zip(sorted(TAGS)))


def to_file_of_a_program(path):
    subprocess.run(f'echo {" ".join(sorted(TAGS))} > "{path}"', shell=True, check=True)


def to_stream(stream):
    print(*sorted(TAGS), file=stream)


def to_bytes_stream(stream):
    stream.writelines(tag.encode() for tag in sorted(TAGS))
    stream.seek(0)


def to_open_file(file):
    json.dump(sorted(TAGS), file)


def to_redirected_output():
    print(sorted(TAGS))


class Table:
    def __init__(self, stream):
        self._writer = csv.writer(stream)

    def to_kept_stream(self):
        self._writer.writerow(sorted(TAGS))


def to_list(items):
    items.extend(sorted(TAGS))


def to_attribute(order):
    order.tags = sorted(TAGS)


def to_queue(inbox: queue.Queue):
    inbox.put(sorted(TAGS))


def to_list_by_generator(items):
    yield
    items += sorted(TAGS)


def to_thread():
    return sorted(TAGS)


def to_iterator():
    return iter(sorted(TAGS))


class Node:
    def __init__(self, inner):
        self.inner = inner


def to_deep_object():
    return Node(Node(Node(Node(sorted(TAGS)))))


def to_large_value():
    return [*({"id": number, "name": "row"} for number in range(9000)), {"tags": sorted(TAGS)}]


def to_late_call(number):
    return number if number < 7000 else sorted(TAGS)


def to_log():
    shown = sorted(TAGS)
    log.warning("tags %s at %s", shown, time.time())


# The rest is right as it is, although something about it differs between worlds.


def cleans_up(folder):
    work = tempfile.mkdtemp(dir=folder)
    with open(os.path.join(work, "stamp"), "w", encoding="utf-8") as file:
        file.write(str(time.time()))
    shutil.rmtree(work)


def least(key):
    return min(TAGS, key=key)


def adds_a_field(record):
    record["seen"] = True


def logs_to(logger):
    logger.info("at %s", time.time())


class Account:
    def __init__(self):
        self._balance = 0
        self._lock = threading.Lock()

    def deposit(self, amount):
        with self._lock:
            self._balance += amount
            return self._balance
