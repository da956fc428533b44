"""The history's file. What can be read of a damaged one is kept."""

import itertools
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from mregtest._errors import UsageError
from mregtest.project import database
from mregtest.project.files import check_format

FILE_FORMAT = 1
# The ledger is a column of the audit's row, so that one statement stores both or neither.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS audits (
    id INTEGER PRIMARY KEY, format INTEGER, point TEXT, report BLOB, ledger BLOB
);
PRAGMA user_version = {FILE_FORMAT};
COMMIT;
"""


class HistoryFile:
    """Runs statements on the table of audits."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.path = folder / database.HISTORY_NAME
        self._notify = notify

    def execute(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            database.make_folder(self.path.parent)
            # A file that another process is creating is empty for a moment, as a damaged one is.
            with FileLock(self.path.with_name("history.lock"), timeout=database.LOCK_SECONDS):
                return self._execute_or_rebuild(statement, values)
        except (sqlite3.Error, OSError) as error:
            raise UsageError(
                f"cannot use {self.path}: {error}. Check free disk space and permissions."
            ) from error

    def _execute_or_rebuild(self, statement: str, values: Sequence[object]) -> list[Any]:
        # SQLite would start a new database in silence over a file of one byte or none.
        if not self.path.exists() or self.path.stat().st_size > 1:
            try:
                return self._execute(statement, values)
            except sqlite3.DatabaseError as error:
                if not database.is_damage(error):
                    raise
        self._rebuild()
        return self._execute(statement, values)

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        with closing(database.connect(self.path)) as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            check_format(found or FILE_FORMAT, FILE_FORMAT, self.path)
            _use_rollback_journal(connection)
            if not connection.execute("PRAGMA table_info(audits)").fetchall():
                connection.executescript(_SCHEMA)
            return connection.execute(statement, values).fetchall()

    def _rebuild(self) -> None:
        """Set a damaged file aside, and copy the audits that can be read into a new one."""
        spares = (self.path.with_name(f"damaged-{n}.sqlite") for n in itertools.count(1))
        aside, copied = next(path for path in spares if not path.exists()), 0
        for suffix in ("", *database.JOURNALS):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        with closing(sqlite3.connect(aside)) as old, suppress(sqlite3.Error):
            # Without this, SQLite refuses to read any of a truncated file.
            old.execute("PRAGMA writable_schema = ON")
            for row in old.execute("SELECT * FROM audits"):
                self._execute("INSERT INTO audits VALUES (?, ?, ?, ?, ?)", row)
                copied += 1
        self._notify(
            f"{self.path} was damaged, and is kept as {aside.name}. Audits that could be read from "
            f"it: {copied}. Any others are lost, unless you restore the file from a copy."
        )


def _use_rollback_journal(connection: sqlite3.Connection) -> None:
    """Take the file out of WAL mode, which needs shared memory that a network folder lacks.

    SQLite first copies the log into the file. It refuses while another process has the file
    open, and then a later run makes the change.
    """
    try:
        connection.execute("PRAGMA journal_mode = DELETE").fetchall()
    except sqlite3.OperationalError as error:
        if database.result_code(error) != sqlite3.SQLITE_BUSY:
            raise
