"""Lets a test run more than once in a session, which pytest does not expect."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from sys import _getframe
from typing import Any
from weakref import ref

import pytest

from mregtest.interpreter.patching import Function, wrap
from mregtest.trace.recording.events import Events
from mregtest.trace.state.fingerprints import module_state
from mregtest.worker.drivers.pytest.public_path import PublicPath

# By their ids, since comparing or hashing a class can run the user's metaclass.
_CONTAINERS = frozenset(map(id, (list, dict, set)))


class Rerunner:
    """Restores what a run of a test uses up: its parameters, its instance and its folder."""

    def __init__(self, path: PublicPath) -> None:
        self._path = path
        self._saved: dict[pytest.Item, list[tuple[Any, Any]]] = {}
        self._first_states: dict[pytest.Item, object] = {}
        self._calls: Counter[pytest.Item] = Counter()
        self._round = 0
        self._filled: list[tuple[ref[object], str]] = []  # Objects, each with a cached property.

    def empty_cached_properties(self, events: Events) -> None:
        """Before each further round, empty the package's cached properties that a test has read.

        On an object that outlasts a test, only the first run would otherwise trace such a getter.
        """

        def wrap_get(usual: Function) -> Function:
            def get(descriptor: Any, instance: object, owner: type | None = None) -> Any:
                module = getattr(descriptor.func, "__module__", None)
                if module in events.callers.audited_modules and not events.is_package(_getframe()):
                    with suppress(TypeError):  # None, and objects that take no weak reference.
                        self._filled.append((ref(instance), descriptor.attrname))
                return usual(descriptor, instance, owner)

            return get

        wrap(cached_property, "__get__", wrap_get)

    def prepare(self, item: pytest.Item) -> None:
        """Get a test ready for its next run. Call it before the first run too."""
        if self._calls[item] > self._round:
            self._round += 1
            self._empty_filled()
            # As in a new session, `tmp_path` gets the name that it had, in another folder.
            self._path.renew_base_folder(item.config, f"pytest-again{self._round}")
        self._calls[item] += 1
        if item not in self._saved:
            self._saved[item] = _contents(item)
            self._first_states[item] = _state_of_parameters(item)
            return
        # The containers are refilled in place, since a test may rely on which object it is given.
        for container, content in self._saved[item]:
            container.clear()
            (container.extend if type(container) is list else container.update)(content)
        self._path.renew_instance(item)

    def _empty_filled(self) -> None:
        for reference, name in self._filled:
            if (instance := reference()) is not None:
                object.__getattribute__(instance, "__dict__").pop(name, None)
        self._filled.clear()

    def has_used_parameters(self, item: pytest.Item) -> bool:
        """Return True if the prepared run lacks the input of the first, as with an iterator."""
        if self._calls[item] < 2:
            return False
        has_iterator = any(hasattr(type(value), "__next__") for value in _parameter_values(item))
        return has_iterator or _state_of_parameters(item) != self._first_states[item]


def _contents(item: pytest.Item) -> list[tuple[Any, Any]]:
    """Return each container in a doctest's globals or a test's parameters, with a copy of it.

    Only plain lists, dicts and sets are copied, so that none of the user's code runs.
    """
    if example := getattr(item, "dtest", None):
        return [(example.globs, example.globs.copy())]
    values = _parameter_values(item)
    return [(value, value.copy()) for value in values if id(type(value)) in _CONTAINERS]


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return getattr(getattr(item, "callspec", None), "params", {})


def _parameter_values(item: pytest.Item) -> Iterator[Any]:
    """Yield a test's parameters, and all that lies in the plain containers among them."""
    seen: set[int] = set()
    pending = list(_parameters(item).values())
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            if type(value) is tuple or id(type(value)) in _CONTAINERS:
                pending += value.values() if type(value) is dict else value


def _state_of_parameters(item: pytest.Item) -> object:
    return module_state(_parameters(item), depth=2, width=20)
