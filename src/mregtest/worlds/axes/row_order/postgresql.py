"""Varies the order of PostgreSQL's rows, through psycopg 2 and 3.

Outside the plain world, a query's ties are sorted by all its columns. An error would end the user's
transaction, so the server is first asked, inside a savepoint, whether it takes those keys.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mregtest.interpreter.patching import Function, after_import, assign_to_builtin_type, wrap
from mregtest.worlds.axes.row_order.order_by import last_keys, postgresql_query
from mregtest.worlds.axis_context import AxisContext

# The ids of json, xml, the geometric types and arrays of the first two, which have no order.
_UNSORTABLE_TYPES = frozenset({114, 199, 142, 143, *range(600, 605), 628, 718})
_IDLE, _IN_TRANSACTION = 0, 2  # As libpq numbers the states of a connection.


class _Execution:
    """One call of a cursor's `execute`. Once its `probes` have run, `query` is what to run."""

    def __init__(self, context: AxisContext, cursor: Any, query: Any, parameters: Any) -> None:
        self.query = query
        self._context = context
        self._cursor = cursor
        self._parameters = parameters
        self._has_failed = False

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # If the query itself is to blame, it raises the same in its turn.
            self._has_failed = True

    def probes(self) -> Iterator[tuple[str, Any]]:
        """Yield the statements to run first, each with its parameters."""
        connection = self._cursor.connection
        parts = postgresql_query(self._text())
        if parts is None or (draw := self._context.consult("row-order")) is None or draw.plain:
            return
        state = None if connection.closed else connection.info.transaction_status
        is_deferred = getattr(connection, "async_", 0) or getattr(connection, "_pipeline", None)
        if state not in (_IDLE, _IN_TRANSACTION) or is_deferred or getattr(self._cursor, "name", 0):
            self._context.note_unvaried("row-order")
            return
        needs_savepoint = state == _IN_TRANSACTION or not connection.autocommit
        if needs_savepoint:
            yield "SAVEPOINT mregtest", None
        yield self._without_rows(parts.start + parts.end)
        columns = () if self._has_failed else enumerate(self._cursor.description, 1)
        sortable = [place for place, column in columns if column[1] not in _UNSORTABLE_TYPES]
        keyed = parts.with_keys(last_keys(sortable, draw))
        if sortable:
            yield self._without_rows(keyed)
        if sortable and not self._has_failed:
            self.query = keyed
        else:
            self._context.note_unvaried("row-order")
        if needs_savepoint:
            yield "ROLLBACK TO mregtest; RELEASE mregtest", None

    def _without_rows(self, query: str) -> tuple[str, Any]:
        return f"SELECT * FROM ({query}\n) AS mregtest LIMIT 0", self._parameters

    def _text(self) -> str:
        if isinstance(self.query, bytes):
            return self.query.decode() if self.query.isascii() else ""
        if hasattr(self.query, "as_string"):
            return str(self.query.as_string(self._cursor))
        return self.query if isinstance(self.query, str) else ""


def patch_psycopg(context: AxisContext) -> None:
    def wrap_execute(usual: Function) -> Function:
        def execute(cursor: Any, query: Any, *rest: Any, **options: Any) -> Any:
            execution = _Execution(context, cursor, query, _parameters_in(rest, options))
            for probe in execution.probes():
                with execution.noting_failure():
                    usual(cursor, *probe)
            return usual(cursor, execution.query, *rest, **options)

        return execute

    def wrap_async_execute(usual: Function) -> Function:
        async def execute(cursor: Any, query: Any, *rest: Any, **options: Any) -> Any:
            execution = _Execution(context, cursor, query, _parameters_in(rest, options))
            for probe in execution.probes():
                with execution.noting_failure():
                    await usual(cursor, *probe)
            return await usual(cursor, execution.query, *rest, **options)

        return execute

    def wrap_stream(usual: Function) -> Function:
        def stream(*arguments: Any, **options: Any) -> Any:
            context.note_unvaried("row-order")
            return usual(*arguments, **options)

        return stream

    def patch_two(extensions: Any) -> None:
        execute = wrap_execute(extensions.cursor.execute)
        assign_to_builtin_type(extensions.cursor, {"execute": execute})

    def patch_three(psycopg: Any) -> None:
        for cursor in (psycopg.Cursor, psycopg.ServerCursor):
            wrap(cursor, "execute", wrap_execute)
        for cursor in (psycopg.AsyncCursor, psycopg.AsyncServerCursor):
            wrap(cursor, "execute", wrap_async_execute)
        for cursor in (psycopg.Cursor, psycopg.AsyncCursor):
            wrap(cursor, "stream", wrap_stream)

    after_import("psycopg2.extensions", patch_two)
    after_import("psycopg", patch_three)


def _parameters_in(arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return arguments[0] if arguments else options.get("params", options.get("vars"))
