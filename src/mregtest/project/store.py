"""The one SQLite file under `.mregtest/`, which holds the cache and the history."""

import itertools
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from mregtest.model.errors import UsageError
from mregtest.project.files import check_format

_T = TypeVar("_T")

STORE_FORMAT = 1
STORE_NAME = "mregtest.sqlite"
_KEPT_SECONDS = 30 * 24 * 3600
_FLUSH_SECONDS = 0.5
_LOCK_SECONDS = 60
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, stored INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS cache_by_age ON cache (stored);
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Store:
    """The connection to the project's database, opened when it is first used.

    A cache that cannot be used costs only time, so it gets a notice and the run goes on. If the
    file is damaged, its other tables are copied to a new one. Each commit waits for the disk, so
    cache entries are collected and written together.
    """

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.path = folder / STORE_NAME
        self._notify = notify
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._cache_error: str | None = None
        self._pending: dict[str, bytes] = {}
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            try:
                self._flush()
            finally:
                self._disconnect()

    def get(self, key: str) -> bytes | None:
        """Return a cache entry, or None if it is missing or damaged."""
        with self._lock:
            if key in self._pending:
                return self._pending[key]
            rows = self._run_on_cache(
                partial(_query, "SELECT value FROM cache WHERE key = ?", [key])
            )
        for (value,) in rows or ():
            with suppress(zlib.error, TypeError):  # zlib's checksum detects a damaged value.
                return zlib.decompress(value)
        return None

    def put(self, key: str, value: bytes) -> None:
        """Store a cache entry. It reaches the disk within a moment, so a killed run resumes."""
        with self._lock:
            self._pending[key] = value
            if self._timer is None:
                self._timer = threading.Timer(_FLUSH_SECONDS, self._flush_in_background)
                self._timer.daemon = True
                self._timer.start()

    def execute(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        """Run a statement whose failure must be reported. Each is its own transaction."""
        with self._lock:
            self._flush()
            try:
                return self._run(partial(_query, statement, values))
            except (sqlite3.Error, OSError) as error:
                raise UsageError(
                    f"cannot use {self.path}: {error}. Check free disk space and permissions."
                ) from error

    def _flush(self) -> None:
        """Write the pending cache entries."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self._pending:
            self._run_on_cache(partial(_write_entries, self._pending))
            self._pending = {}

    def _flush_in_background(self) -> None:
        # The entries then stay pending, and the next flush raises the error where it can be shown.
        with self._lock, suppress(UsageError):
            self._flush()

    def _run_on_cache(self, action: Callable[[sqlite3.Connection], _T]) -> _T | None:
        """Run an action on the cache. After an error, give one notice and stop using the cache."""
        if self._cache_error is None:
            try:
                return self._run(action)
            except (sqlite3.Error, OSError) as error:
                self._cache_error = str(error)
                self._notify(f"Going on without the cache, as {self.path} is unusable: {error}.")
        return None

    def _run(self, action: Callable[[sqlite3.Connection], _T]) -> _T:
        """Run an action. If the file turns out to be damaged, rebuild it and try once more."""
        try:
            return action(self._connect())
        except sqlite3.DatabaseError as error:
            if _code(error) not in _DAMAGE:
                raise
        self._rebuild()
        return action(self._connect())

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(exist_ok=True)
            if not (ignore := self.path.with_name(".gitignore")).exists():
                ignore.write_text("*\n", encoding="ascii")
            self._connection = _open(self.path) if _has_content(self.path) else self._create()
        return self._connection

    def _create(self) -> sqlite3.Connection:
        """Start a new file. SQLite would do so in silence over one that has lost its content."""
        from filelock import FileLock  # Slow to import, and only a first run needs it.

        # A file that another process is creating is also empty for a moment.
        with FileLock(self.path.with_name("create.lock"), timeout=_LOCK_SECONDS):
            if self.path.exists() and not _has_content(self.path):
                self._set_aside()
                self._notify(
                    f"{self.path} was damaged: it is empty, so any audit history in it is lost "
                    "and a new one starts. Restore the file if you have a copy."
                )
            return _open(self.path)

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _set_aside(self) -> Path:
        """Rename the database and its journals to an unused name, and return that name."""
        spares = (self.path.with_name(f"damaged-{n}.sqlite") for n in itertools.count(1))
        aside = next(path for path in spares if not path.exists())
        for suffix in ("", "-journal", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        return aside

    def _rebuild(self) -> None:
        """Replace a damaged database with a new one, and tell the user what was kept."""
        self._disconnect()
        aside = self._set_aside()
        history = (
            "was copied over" if self._copy_history(aside) else "could not all be read from it"
        )
        self._notify(
            f"{self.path} was damaged, so the cache is being rebuilt. The old file is kept as "
            f"{aside.name}; any audit history {history}."
        )

    def _copy_history(self, damaged: Path) -> bool:
        """Copy every table but the cache from a damaged file. Return True if all were read."""
        old, new = sqlite3.connect(damaged), self._connect()
        try:
            # Without this, SQLite refuses to read any of a truncated file.
            old.execute("PRAGMA writable_schema = ON")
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


def _has_content(path: Path) -> bool:
    """Return False if SQLite would see no database, as it also does in a file of one byte."""
    return path.exists() and path.stat().st_size > 1


def _open(path: Path) -> sqlite3.Connection:
    """Connect to the database, check its format, and create its tables if it is new."""
    connection = sqlite3.connect(
        path, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        check_format(found or STORE_FORMAT, STORE_FORMAT, path)
        _use_rollback_journal(connection)
        if not found:
            connection.executescript(_SCHEMA)
    except BaseException:
        connection.close()
        raise
    return connection


def _use_rollback_journal(connection: sqlite3.Connection) -> None:
    """Take the file out of WAL mode, which needs shared memory that a network folder lacks.

    SQLite first copies the log into the file. It refuses while another process has the file
    open, and then a later run makes the change.
    """
    try:
        connection.execute("PRAGMA journal_mode = DELETE").fetchall()
    except sqlite3.OperationalError as error:
        if _code(error) != sqlite3.SQLITE_BUSY:
            raise


def _query(statement: str, values: Sequence[object], connection: sqlite3.Connection) -> list[Any]:
    return connection.execute(statement, values).fetchall()


def _write_entries(entries: Mapping[str, bytes], connection: sqlite3.Connection) -> None:
    """Add cache entries and drop expired ones, in one transaction."""
    now = int(time.time())
    rows = [(key, now, zlib.compress(value, 1)) for key, value in entries.items()]
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        connection.executemany("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", rows)
        connection.execute("DELETE FROM cache WHERE stored < ?", [now - _KEPT_SECONDS])


def _code(error: sqlite3.Error) -> int:
    """Return SQLite's primary result code. Errors that Python itself raises have none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
