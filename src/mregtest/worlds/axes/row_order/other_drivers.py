"""Notes each use of a database driver whose rows the worlds do not reorder."""

import sys
from contextlib import suppress
from inspect import iscoroutinefunction
from types import FunctionType, ModuleType
from typing import Any

from mregtest.interpreter.patching import Function, wrap
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisHooks

_VARIED_DRIVERS = ("sqlite3", "psycopg", "psycopg2")
_QUERYING_METHODS = ("cursor", "execute", "fetch", "fetchrow", "fetchval", "prepare", "sql")


class OtherDrivers(AxisHooks):
    """Knows a driver by its form: it has `connect`, and a `paramstyle` or a class with cursors."""

    def __init__(self, context: AxisContext) -> None:
        self._context = context
        self._seen = set(sys.modules)
        self._module_count = 0
        self._patched: set[type] = set()

    def loaded(self) -> None:
        self.note_use()

    def note_use(self) -> None:
        """Patch the drivers that are new. One that a test has imported, it has likely used."""
        if len(sys.modules) == self._module_count:
            return
        modules = sys.modules.copy()
        for name in modules.keys() - self._seen:
            if type(modules[name]) is ModuleType and _is_other_driver(vars(modules[name])):
                self._context.note_unvaried("row-order")
                self._patch_driver(modules[name])
        self._seen.update(modules)
        self._module_count = len(modules)

    def _patch_driver(self, module: ModuleType) -> None:
        for member in list(vars(module).values()):
            self._patch_connection(member)
        if not isinstance(module.connect, type):
            wrap(module, "connect", self._noting)

    def _patch_connection(self, kind: Any) -> None:
        if _has_cursors(kind) and kind not in self._patched:
            self._patched.add(kind)
            for name in _QUERYING_METHODS:
                with suppress(TypeError):  # A class that is written in C may refuse.
                    if type(getattr(kind, name, None)) is FunctionType:
                        wrap(kind, name, self._noting)

    def _noting(self, usual: Function) -> Function:
        def call(*arguments: Any, **options: Any) -> Any:
            self._context.note_unvaried("row-order")
            self._patch_connection(type(result := usual(*arguments, **options)))
            return result

        async def awaited(*arguments: Any, **options: Any) -> Any:
            return await call(*arguments, **options)

        return awaited if iscoroutinefunction(usual) else call


def _has_cursors(kind: object) -> bool:
    return issubclass(type(kind), type) and hasattr(kind, "cursor") and hasattr(kind, "close")


def _is_other_driver(names: dict[str, Any]) -> bool:
    if not callable(names.get("connect")):
        return False
    # One that is built on a varied driver hands on that one's errors.
    homes = (names["__name__"], str(getattr(names.get("Error"), "__module__", "")))
    is_varied = any(home.partition(".")[0] in _VARIED_DRIVERS for home in homes)
    is_driver = "paramstyle" in names or _has_cursors(names.get("Connection"))
    return is_driver and not is_varied and names["__name__"] != "_sqlite3"
