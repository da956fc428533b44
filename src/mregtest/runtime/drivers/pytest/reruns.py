"""pytest runs an item once. This puts back what a run uses up, so that it can run again."""

from collections import Counter
from typing import Any

import pytest

_CONTAINERS = (list, dict, set)


class Rerunner:
    def __init__(self) -> None:
        self._saved: dict[pytest.Item, list[tuple[Any, Any]]] = {}
        self._calls: Counter[pytest.Item] = Counter()
        self._round = 0

    def prepare(self, item: pytest.Item) -> None:
        if self._calls[item] > self._round:
            self._round += 1
            _renew_base_folder(item.config, self._round)
        self._calls[item] += 1
        if item not in self._saved:
            self._saved[item] = _contents(item)
            return
        # In place, since a test may rely on which object it is given.
        for container, content in self._saved[item]:
            container.clear()
            (container.extend if type(container) is list else container.update)(content)
        if vars(item).pop("_instance", None) is not None:
            vars(item)["_obj"] = None


def _renew_base_folder(config: pytest.Config, number: int) -> None:
    """As in a new session, `tmp_path` gets the name that it had, in another folder."""
    factory: Any = getattr(config, "_tmp_path_factory", None)
    if factory is not None and factory._given_basetemp is not None:
        factory._given_basetemp = factory._given_basetemp.with_name(f"pytest-again{number}")
        factory._basetemp = None
        getattr(factory, "_next_number", {}).clear()


def _contents(item: pytest.Item) -> list[tuple[Any, Any]]:
    """A doctest's names and a test's parameters. Plain containers only, so no user code runs."""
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
