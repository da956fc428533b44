"""The cache's file. Nothing in it is needed, so one that is damaged is deleted."""

import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from mregtest.project.database import CACHE_NAME, JOURNALS, connect, is_damage, make_folder

_KEPT_SECONDS = 30 * 24 * 3600
_FLUSH_SECONDS = 0.5
# A new format gets a new table, so that two releases can share the file.
_TABLE = "cache_1"
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS {_TABLE} (key TEXT PRIMARY KEY, stored INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS {_TABLE}_by_age ON {_TABLE} (stored);
COMMIT;
"""


class CacheFile:
    """Values by key, in a database that is opened when it is first used. Any thread may call it.

    A cache that cannot be used costs only time, so it gets a notice and the run goes on. Each
    commit waits for the disk, so entries are collected and written together.
    """

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.path = folder / CACHE_NAME
        self._notify = notify
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._is_usable = True
        self._pending: dict[str, bytes] = {}
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._flush()
            self._disconnect()

    def get(self, key: str) -> bytes | None:
        """Return an entry, or None if it is missing or damaged."""
        query = f"SELECT value FROM {_TABLE} WHERE key = ?"
        with self._lock:
            if key in self._pending:
                return self._pending[key]
            rows = self._run(lambda connection: connection.execute(query, [key]).fetchall())
        for (value,) in rows or ():
            with suppress(zlib.error, TypeError):  # zlib's checksum detects a damaged value.
                return zlib.decompress(value)
        return None

    def put(self, key: str, value: bytes) -> None:
        """Store an entry. It reaches the disk within a moment, so a killed run resumes."""
        with self._lock:
            self._pending[key] = value
            if self._timer is None:
                self._timer = threading.Timer(_FLUSH_SECONDS, self._flush)
                self._timer.daemon = True
                self._timer.start()

    def _flush(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
                self._run(self._write_pending)
                self._timer, self._pending = None, {}

    def _write_pending(self, connection: sqlite3.Connection) -> None:
        """Add the pending entries and drop expired ones, in one transaction."""
        now = int(time.time())
        rows = [(key, now, zlib.compress(value, 1)) for key, value in self._pending.items()]
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?, ?)", rows)
            connection.execute(f"DELETE FROM {_TABLE} WHERE stored < ?", [now - _KEPT_SECONDS])

    def _run(self, action: Callable[[sqlite3.Connection], Any]) -> Sequence[Any] | None:
        """Return what the action gives. After an error, give one notice and stop using the file."""
        try:
            return self._run_or_delete(action) if self._is_usable else None
        except (sqlite3.Error, OSError) as error:
            self._is_usable = False
            self._notify(f"Going on without the cache, as {self.path} is unusable: {error}.")
            return None

    def _run_or_delete(self, action: Callable[[sqlite3.Connection], Any]) -> Any:
        try:
            return action(self._connect())
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        self._disconnect()
        for suffix in ("", *JOURNALS):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        self._notify(f"{self.path} was damaged, so the cache starts again.")
        return action(self._connect())

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            make_folder(self.path.parent)
            self._connection = connect(self.path)
            self._connection.executescript(_SCHEMA)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
