"""The one SQLite file under `.mregtest/`, which holds the cache and the history."""

import itertools
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from mregtest.model.errors import UsageError
from mregtest.project.files import check_format

STORE_FORMAT = 1
STORE_NAME = "mregtest.sqlite"
_KEPT_SECONDS = 30 * 24 * 3600
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, stored INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS cache_by_age ON cache (stored);
PRAGMA user_version = {STORE_FORMAT};
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Store:
    """Trouble with the cache costs only time, so it gets a notice. Other tables are rescued."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.path = folder / STORE_NAME
        self._notify = notify
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._trouble: str | None = None
        self._has_written = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._has_written and self._trouble is None:
                self._quietly("DELETE FROM cache WHERE stored < ?", [time.time() - _KEPT_SECONDS])
            self._disconnect()

    def get(self, key: str) -> bytes | None:
        for (value,) in self._quietly("SELECT value FROM cache WHERE key = ?", [key]):
            with suppress(zlib.error, TypeError):  # Its checksum tells a damaged value.
                return zlib.decompress(value)
        return None

    def put(self, key: str, value: bytes) -> None:
        self._has_written = True
        row = [key, int(time.time()), zlib.compress(value, 1)]
        self._quietly("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", row)

    def execute(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        """For what must not be lost in silence. Each statement is its own transaction."""
        try:
            return self._execute(statement, values)
        except (sqlite3.Error, OSError) as error:
            raise UsageError(
                f"cannot use {self.path}: {error}. Check free disk space and permissions."
            ) from error

    def _quietly(self, statement: str, values: Sequence[object]) -> list[Any]:
        if self._trouble is None:
            try:
                return self._execute(statement, values)
            except (sqlite3.Error, OSError) as error:
                self._trouble = str(error)
                self._notify(f"Going on without the cache, as {self.path} is unusable: {error}.")
        return []

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        with self._lock:
            try:
                return self._connect().execute(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                    raise
            self._rebuild()
            return self._connect().execute(statement, values).fetchall()

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(exist_ok=True)
            if not (ignore := self.path.with_name(".gitignore")).exists():
                ignore.write_text("*\n", encoding="ascii")
            connection = sqlite3.connect(
                self.path, timeout=60, isolation_level=None, check_same_thread=False
            )
            try:
                (found,) = connection.execute("PRAGMA user_version").fetchone()
                check_format(found or STORE_FORMAT, STORE_FORMAT, self.path)
                if not found:
                    _create(connection)
                connection.execute("PRAGMA synchronous = NORMAL")
            except BaseException:
                connection.close()
                raise
            self._connection = connection
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _rebuild(self) -> None:
        self._disconnect()
        spares = (self.path.with_name(f"damaged-{n}.sqlite") for n in itertools.count(1))
        aside = next(path for path in spares if not path.exists())
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        history = "was copied over" if self._rescue(aside) else "could not all be read from it"
        self._notify(
            f"{self.path} was damaged, so the cache is being rebuilt. The old file is kept as "
            f"{aside.name}; any audit history {history}."
        )

    def _rescue(self, damaged: Path) -> bool:
        old, new = sqlite3.connect(damaged), self._connect()
        try:
            old.execute("PRAGMA writable_schema = ON")  # Else a file cut short is not read at all.
            listing = "SELECT name, sql FROM sqlite_master WHERE type = 'table'"
            for name, definition in old.execute(listing).fetchall():
                if name != "cache" and not name.startswith("sqlite_"):
                    new.execute(definition)
                    for row in old.execute(f'SELECT * FROM "{name}"'):
                        new.execute(
                            f'INSERT INTO "{name}" VALUES ({",".join("?" * len(row))})', row
                        )
        except sqlite3.Error:
            return False
        finally:
            old.close()
        return True


def _create(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for a lock while it changes the journal mode.
    for _ in range(100):
        with suppress(sqlite3.OperationalError):
            connection.executescript(_SCHEMA)
            return
        time.sleep(0.02)
    connection.executescript(_SCHEMA)
