"""Lets a test run more than once in a session, which pytest does not expect."""

from collections import Counter
from typing import Any

import pytest

from mregtest.runtime.drivers.pytest.public_path import PublicPath

_CONTAINERS = (list, dict, set)


class Rerunner:
    """Restores what a run of a test uses up: its parameters, its instance and its folder."""

    def __init__(self, path: PublicPath) -> None:
        self._path = path
        self._saved: dict[pytest.Item, list[tuple[Any, Any]]] = {}
        self._calls: Counter[pytest.Item] = Counter()
        self._round = 0

    def prepare(self, item: pytest.Item) -> None:
        """Get a test ready for its next run. Call it before the first run too."""
        if self._calls[item] > self._round:
            self._round += 1
            # As in a new session, `tmp_path` gets the name that it had, in another folder.
            self._path.renew_base_folder(item.config, f"pytest-again{self._round}")
        self._calls[item] += 1
        if item not in self._saved:
            self._saved[item] = _contents(item)
            return
        # The containers are refilled in place, since a test may rely on which object it is given.
        for container, content in self._saved[item]:
            container.clear()
            (container.extend if type(container) is list else container.update)(content)
        self._path.renew_instance(item)


def _contents(item: pytest.Item) -> list[tuple[Any, Any]]:
    """Return each container in a doctest's globals or a test's parameters, with a copy of it.

    Only plain lists, dicts and sets are copied, so that none of the user's code runs.
    """
    if example := getattr(item, "dtest", None):
        return [(example.globs, example.globs.copy())]
    saved: dict[int, tuple[Any, Any]] = {}
    pending = list(getattr(getattr(item, "callspec", None), "params", {}).values())
    while pending:
        value = pending.pop()
        if type(value) is tuple:
            pending += value
        elif type(value) in _CONTAINERS and id(value) not in saved:
            saved[id(value)] = value, value.copy()
            pending += value.values() if type(value) is dict else value
    return list(saved.values())
