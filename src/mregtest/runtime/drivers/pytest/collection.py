"""Makes collection cheaper for a mutant that needs a fresh import."""

from collections.abc import Iterable
from types import ModuleType
from typing import Any

import pytest
from _pytest import fixtures


def hasten_collection() -> None:
    """Leave out what the baseline has settled: the order of tests, and advice on fixtures."""
    manager: Any = fixtures.FixtureManager
    registered, definition = manager.pytest_plugin_registered, type(pytest.fixture(_nothing))

    def pytest_plugin_registered(self: object, plugin: object, plugin_name: str) -> None:
        holder = plugin if type(plugin) is ModuleType else type(plugin)
        is_pytests = getattr(holder, "__module__", holder.__name__).startswith("_pytest.")
        if not is_pytests or any(isinstance(it, definition) for it in vars(holder).values()):
            registered(self, plugin, plugin_name)

    manager.pytest_plugin_registered = pytest_plugin_registered
    manager._check_for_wrapped_fixture = _nothing
    fixtures.reorder_items = list  # type: ignore[assignment]


def _nothing(*_: object) -> None:
    pass


class OnlyThese:
    """A plugin under which pytest makes items only of the functions that hold these tests."""

    def __init__(self, tests: Iterable[str]) -> None:
        self._names = {part for test in tests for part in test.partition("[")[0].split("::")}

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[pytest.Item] | None:
        return None if name in self._names else []
