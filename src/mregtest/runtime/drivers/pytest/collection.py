"""Limits collection to the tests of one trial, for a mutant that needs a fresh import."""

from collections.abc import Iterable

import pytest


class CollectionFilter:
    """A pytest plugin that skips every function and class that holds none of these tests."""

    def __init__(self, tests: Iterable[str]) -> None:
        self._names = {part for test in tests for part in test.partition("[")[0].split("::")}

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[pytest.Item] | None:
        return None if name in self._names else []
