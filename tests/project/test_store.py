"""The database that holds the cache and the history."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mregtest.project.store import STORE_NAME, Store

IN_WAL_MODE = """
PRAGMA journal_mode = WAL;
CREATE TABLE cache (key TEXT PRIMARY KEY, stored INTEGER, value BLOB);
CREATE TABLE audits (id INTEGER);
INSERT INTO audits VALUES (7);
PRAGMA user_version = 1;
"""


def test_a_file_left_in_wal_mode_opens_whole_and_leaves_that_mode(tmp_path):
    (tmp_path / "running").mkdir()
    with closing(sqlite3.connect(tmp_path / "running" / STORE_NAME)) as writer:
        writer.executescript(IN_WAL_MODE)
        # The copy is what a killed run leaves: the rows are only in the log.
        shutil.copytree(tmp_path / "running", tmp_path / "killed")
        with Store(tmp_path / "running", pytest.fail) as store:
            assert store.execute("SELECT id FROM audits") == [(7,)]
    assert (tmp_path / "killed" / f"{STORE_NAME}-wal").stat().st_size
    with Store(tmp_path / "killed", pytest.fail) as store:
        assert store.execute("SELECT id FROM audits") == [(7,)]
        assert store.execute("PRAGMA journal_mode") == [("delete",)]


@pytest.mark.parametrize("content", [b"", b"S"])
def test_a_file_that_lost_its_content_gets_one_notice(tmp_path, content):
    (tmp_path / STORE_NAME).write_bytes(content)
    notices = []
    for _ in range(2):
        with Store(tmp_path, notices.append) as store:
            store.put("key", b"value")
    (notice,) = notices
    assert "audit history in it is lost" in notice


def test_first_runs_at_once_share_one_file_without_a_notice(tmp_path):
    notices = []

    def run(key):
        with Store(tmp_path, notices.append) as store:
            store.put(key, key.encode())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, "abcdefgh"))
    with Store(tmp_path, notices.append) as store:
        assert b"".join(map(store.get, "abcdefgh")) == b"abcdefgh"
    assert notices == []


def test_cache_entries_reach_the_disk_while_the_store_is_open(tmp_path):
    with Store(tmp_path, pytest.fail) as writer, Store(tmp_path, pytest.fail) as reader:
        writer.put("key", b"value")
        assert writer.get("key") == b"value"
        deadline = time.monotonic() + 60
        while reader.get("key") is None and time.monotonic() < deadline:
            time.sleep(0.05)
        assert reader.get("key") == b"value"
