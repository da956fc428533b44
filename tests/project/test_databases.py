"""The files that hold the cache and the history."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mregtest.audit.history_file import HistoryFile
from mregtest.project.cache_file import CacheFile
from mregtest.project.database import CACHE_NAME, HISTORY_NAME

IDS = "SELECT id FROM audits"
IN_WAL_MODE = """
PRAGMA journal_mode = WAL;
CREATE TABLE cache (key TEXT PRIMARY KEY, stored INTEGER, value BLOB);
CREATE TABLE audits (id INTEGER);
INSERT INTO audits VALUES (7);
PRAGMA user_version = 1;
"""


def add_audit(folder, number, notify=pytest.fail):
    row = [number, 1, "{}", b"x" * 9000, None]
    HistoryFile(folder, notify).execute("INSERT INTO audits VALUES (?, ?, ?, ?, ?)", row)


def test_a_history_left_in_wal_mode_opens_whole_and_leaves_that_mode(tmp_path):
    (tmp_path / "running").mkdir()
    with closing(sqlite3.connect(tmp_path / "running" / HISTORY_NAME)) as writer:
        writer.executescript(IN_WAL_MODE)
        # The copy is what a killed run leaves: the rows are only in the log.
        shutil.copytree(tmp_path / "running", tmp_path / "killed")
        assert HistoryFile(tmp_path / "running", pytest.fail).execute(IDS) == [(7,)]
    assert (tmp_path / "killed" / f"{HISTORY_NAME}-wal").stat().st_size
    history = HistoryFile(tmp_path / "killed", pytest.fail)
    assert history.execute(IDS) == [(7,)]
    assert history.execute("PRAGMA journal_mode") == [("delete",)]


@pytest.mark.parametrize(("kept_bytes", "are_any_kept"), [(0, False), (1, False), (-5000, True)])
def test_a_history_that_is_cut_short_gets_one_notice(tmp_path, kept_bytes, are_any_kept):
    for number in range(1, 20):
        add_audit(tmp_path, number)
    left = (tmp_path / HISTORY_NAME).read_bytes()[:kept_bytes]
    (tmp_path / HISTORY_NAME).write_bytes(left)
    notices = []
    for _ in range(2):
        kept = HistoryFile(tmp_path, notices.append).execute(IDS)
    (notice,) = notices
    assert f"read from it: {len(kept)}." in notice and bool(kept) == are_any_kept
    assert (tmp_path / "damaged-1.sqlite").read_bytes() == left


def test_a_damaged_cache_is_deleted_and_the_history_stays(tmp_path):
    add_audit(tmp_path, 1)
    (tmp_path / CACHE_NAME).write_bytes(b"not a database" * 100)
    notices = []
    with CacheFile(tmp_path, notices.append) as cache:
        cache.put("key", b"value")
    with CacheFile(tmp_path, pytest.fail) as cache:
        assert cache.get("key") == b"value"
    assert len(notices) == 1
    assert HistoryFile(tmp_path, pytest.fail).execute(IDS) == [(1,)]


def test_first_runs_at_once_share_the_files_without_a_notice(tmp_path):
    notices = []

    def run(key):
        add_audit(tmp_path, ord(key), notices.append)
        with CacheFile(tmp_path, notices.append) as cache:
            cache.put(key, key.encode())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, "abcdefgh"))
    with CacheFile(tmp_path, notices.append) as cache:
        assert b"".join(map(cache.get, "abcdefgh")) == b"abcdefgh"
    assert len(HistoryFile(tmp_path, notices.append).execute(IDS)) == 8
    assert notices == []


def test_entries_reach_the_disk_while_the_cache_is_open(tmp_path):
    with CacheFile(tmp_path, pytest.fail) as writer, CacheFile(tmp_path, pytest.fail) as reader:
        writer.put("key", b"value")
        assert writer.get("key") == b"value"
        deadline = time.monotonic() + 60
        while reader.get("key") is None and time.monotonic() < deadline:
            time.sleep(0.05)
        assert reader.get("key") == b"value"
