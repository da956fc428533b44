"""Each `leaks_AXIS_*` depends on that axis below Python. Each `sound_*` depends on none."""

import ctypes
import os
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

from mregtest import scenario

LIBC = ctypes.CDLL("libc.so.6")
NAMES = ["b", "d", "a", "e", "c"]


def query(sql):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE item (name, size)")
    database.executemany("INSERT INTO item VALUES (?, 1)", NAMES)
    return database.execute(sql).fetchall()  # the query


def shell(script):
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            Path(folder, name).touch()
        variables = {"PATH": os.environ["PATH"], "TZ": "UTC"}
        return subprocess.check_output(["sh", "-c", script], cwd=folder, env=variables, text=True)


@scenario
def leaks_clock_in_sqlite():
    return query("SELECT datetime('now')")


@scenario
def leaks_clock_in_a_program():
    return shell("sleep 0.01; date +%s.%N")


@scenario
def leaks_entropy_in_sqlite():
    return query("SELECT random()")


@scenario
def leaks_entropy_in_a_program():
    return shell("od -N8 -x /dev/urandom; head -c8 /dev/urandom | od -x; shuf -i 1-9")


@scenario
def leaks_entropy_from_the_device():
    with open("/dev/urandom", "rb") as device:
        return device.read(8)


@scenario
def leaks_dir_order_in_a_program():
    return shell("find . -type f")


@scenario
def leaks_row_order_with_no_order():
    return query("SELECT name FROM item")


@scenario
def leaks_row_order_among_ties():
    return query("SELECT name FROM item ORDER BY size LIMIT 1")


@scenario
def leaks_row_order_of_groups():
    return query("SELECT name, count(*) FROM item GROUP BY name")


@scenario
def leaks_host_by_thread_count():
    return subprocess.check_output(["printenv", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"])


@scenario
def sound_query():
    return query("SELECT name, date('2024-02-28', '+1 day') FROM item ORDER BY size, name")


@scenario
def sound_programs():
    return shell("find . -type f | LC_ALL=C sort; date -d @0 +%Y; mktemp -p . | wc -l")


@scenario
def sound_programs_draw_other_bytes():
    assert len(set(shell("for i in 1 2 3; do od -An -N8 -x /dev/urandom; done").splitlines())) == 3


@scenario
def sound_clock_is_that_of_python():
    time.sleep(86_400)
    before = int(time.time())
    seen = [LIBC.time(None), int(shell("date +%s")), int(query("SELECT strftime('%s')")[0][0])]
    assert all(before <= second <= time.time() for second in seen)


@scenario
def sound_wait_for_a_program_to_see_time_pass():
    shell(
        'end=$(($(date +%s%N) + 30000000)); while [ "$(date +%s%N)" -lt $end ]; do sleep 0.01; done'
    )
