"""Varies the order of SQLite's rows.

In odd runs SQLite scans its tables backwards. That does not reach a query which sorts or groups, so
outside the plain world the ties of such a query are sorted by all its columns.
"""

import re
from contextlib import suppress
from typing import Any

from mregtest.interpreter.patching import Function, after_import, assign_to_builtin_type, wrap
from mregtest.worlds.axes.row_order.order_by import Query, last_keys, sqlite_query
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.world import Draw

_QUERY = re.compile(r"select\b", re.IGNORECASE)
# A query that is sorted by a column which it lacks does not run, and the error counts its columns.
_NO_COLUMN = "30000"
_COLUMN_COUNT = re.compile(r"should be between 1 and (\d+)")


class SqliteOrder:
    """Patches `sqlite3` once it is imported."""

    def __init__(self, context: AxisContext, draw: Draw | None) -> None:
        self._context = context
        self._draw = draw

    def install(self) -> None:
        after_import("sqlite3.dbapi2", self._patch)

    def _patch(self, sqlite: Any) -> None:
        self._sqlite, self._usual_execute = sqlite, sqlite.Cursor.execute

        def in_cursor(cursor: Any, sql: Any, /, *parameters: Any) -> Any:
            is_query = isinstance(sql, str) and _QUERY.search(sql)
            if is_query and (keyed := self._with_keys(cursor.connection, sql)):
                try:
                    return self._usual_execute(cursor, keyed, *parameters)
                except sqlite.OperationalError:  # A virtual table may refuse the keys.
                    self._context.note_unvaried("row-order")
            return self._usual_execute(cursor, sql, *parameters)

        def in_connection(connection: Any, /, *arguments: Any) -> Any:
            return sqlite.Connection.cursor(connection).execute(*arguments)

        assign_to_builtin_type(sqlite.Cursor, {"execute": in_cursor})
        assign_to_builtin_type(sqlite.Connection, {"execute": in_connection})
        wrap(sqlite, "connect", self._wrap_connect)

    def _wrap_connect(self, usual: Function) -> Function:
        def connect(*arguments: Any, **options: Any) -> Any:
            connection = usual(*arguments, **options)
            if self._draw is not None and not self._context.is_exempt():
                self._set_scans(connection, self._draw)
            if self._context.on_sql is not None:
                connection.set_trace_callback(self._context.on_sql)
            return connection

        return connect

    def _set_scans(self, connection: Any, draw: Draw) -> None:
        self._run(connection, f"PRAGMA reverse_unordered_selects = {draw.index % 2}")

    def _run(self, connection: Any, sql: str) -> None:
        self._usual_execute(self._sqlite.Cursor(connection), sql).close()

    def _with_keys(self, connection: Any, text: str) -> str | None:
        """Return the text to run in place of a query, or None if it needs no keys."""
        draw = self._context.consult("row-order")
        if draw is None:
            return None
        if self._context.observer is not None:  # `explain` chooses the order of each query.
            self._set_scans(connection, draw)
        query = None if draw.plain else sqlite_query(text)
        if query and (columns := self._column_count(connection, query)):
            return query.with_keys(last_keys(range(1, columns + 1), draw))
        return None

    def _column_count(self, connection: Any, query: Query) -> int:
        """Return the number of a query's columns, or 0 if it is not valid."""
        with suppress(ValueError):  # The query itself then raises this too.
            try:
                self._run(connection, query.with_keys([_NO_COLUMN]))
            except self._sqlite.Error as error:
                return int(count[1]) if (count := _COLUMN_COUNT.search(str(error))) else 0
        return 0
