"""Finds the state that a test leaves changed for the tests after it."""

import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from mregtest._shortening import first_names
from mregtest.interpreter.library_files import is_library
from mregtest.interpreter.pytest_names import is_builtin_fixture
from mregtest.trace.state.fingerprints import module_state

_DEPTH, _WIDTH = 5, 500
_MOST_NAMED = 5
_ABSENT = object()

# Summaries of values by name, grouped by what a report puts before the name, as in "the fixture ".
_State = dict[str, dict[str, object]]
_FIXTURE = "the fixture "


class PollutionDetector:
    """A pytest plugin that compares the shared state before and after each test.

    That state is the globals of the project, fixtures that outlive a test, the environment, the
    working directory and `sys.path`. Only names are reported, since a value may be a secret.
    """

    def __init__(self) -> None:
        self._fixtures: dict[str, object] = {}
        self._before: _State = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        value = yield
        if fixturedef.scope != "function" and not is_builtin_fixture(fixturedef.func):
            self._fixtures[fixturedef.argname] = value
            self._before[_FIXTURE].update(_shapes({fixturedef.argname: value}))
        return value

    def before_test(self) -> None:
        self._before = self._state()

    def left_changed(self) -> str | None:
        """Return the names of what has changed since `before_test`, as text, or None."""
        changed = [
            prefix + name
            for prefix, after in self._state().items()
            if (before := self._before.get(prefix)) is not None
            for name in sorted(before.keys() | after.keys())
            if before.get(name, _ABSENT) != after.get(name, _ABSENT)
        ]
        return first_names(changed, _MOST_NAMED) or None

    def _state(self) -> _State:
        state: _State = {}
        for name, module in sorted(sys.modules.copy().items()):
            namespace = getattr(module, "__dict__", {})
            file = namespace.get("__file__")
            if isinstance(file, str) and not is_library(file):
                state[f"{name}."] = _shapes(namespace)
        variables = {
            name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"
        }
        return {
            **state,
            _FIXTURE: _shapes(self._fixtures),
            "the environment variable ": dict(variables),
            "": {"the working directory": _working_directory(), "sys.path": list(sys.path)},
        }


def _shapes(namespace: dict[str, Any]) -> dict[str, object]:
    return module_state(namespace, depth=_DEPTH, width=_WIDTH)


def _working_directory() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:  # A test went into a folder and then removed it.
        return None
