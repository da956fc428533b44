"""Opens the SQLite files under `.mregtest/`."""

import sqlite3
from pathlib import Path

CACHE_NAME, HISTORY_NAME = "cache.sqlite", "mregtest.sqlite"
LOCK_SECONDS = 60
JOURNALS = ("-journal", "-wal", "-shm")


def make_folder(folder: Path) -> None:
    """Make the folder of the files, and have git ignore it."""
    folder.mkdir(exist_ok=True)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n", encoding="ascii")


def connect(path: Path) -> sqlite3.Connection:
    """Return a connection on which each statement is its own transaction."""
    return sqlite3.connect(
        path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
    )


def result_code(error: Exception) -> int:
    """Return SQLite's primary result code. Errors that Python itself raises have none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: Exception) -> bool:
    return result_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
