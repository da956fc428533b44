"""Finds code whose effect outlasts a test, through caches, shared fixtures, globals or threads.

A later test may then depend on a line without running it, so a mutant there can only be called a
survivor after those tests have run too.
"""

import sys
import threading
from collections.abc import Generator, Iterable, Sequence
from functools import cache
from inspect import unwrap
from logging import Logger
from os.path import realpath
from types import ModuleType
from typing import Any

import pytest

from mregtest.model.results import ANYWHERE, IN_GLOBALS
from mregtest.model.source import file_of
from mregtest.runtime.drivers.pytest.private_names import is_builtin_fixture
from mregtest.runtime.session import Session
from mregtest.runtime.tracing.callers import only_passes_calls_on
from mregtest.runtime.tracing.module_state import module_state

_FEW_MODULES = 15


class StateDependencyProbe:
    """A pytest plugin that adds such code's probes to the `lingering` totals of the run.

    They are listed under a test file if only that file's tests can be affected, under `IN_GLOBALS`
    if the test changed only globals of the code under audit, and else under `ANYWHERE`.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._file = ""
        self._last: pytest.Item | None = None
        self._first_hits: dict[str, set[str]] = {}
        self._first_steps: dict[str, int] = {}
        self._threads = threading.active_count()
        self._namespaces: dict[str, dict[str, Any]] = {}
        self._states: dict[int, dict[str, object]] = {}
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and (shown := session.boot.audited.get(realpath(file))):
                self._namespaces[shown] = vars(module)
        self._changed_globals(self._namespaces.values())
        self._shared_fixtures: dict[str, bool] = {}  # Whether each is for one file alone.
        self._library_fixtures: dict[str, Sequence[str]] = {}  # With those that each asks for.
        self._asked_by_fixtures: set[str] = set()  # By those of the user.
        self._within_reach = cache(self._modules_near)

    def _modules_near(self, shown: str) -> list[dict[str, Any]]:
        """Return the globals of the modules that a file's code may change.

        In a small package that is every module. In a large one it is the file's own module and
        those that it imports, to save time.
        """
        every = list(self._namespaces.values())
        if len(every) <= _FEW_MODULES or shown not in self._namespaces:
            return every
        own, audited = self._namespaces[shown], set(map(id, every))
        held = (vars(value) for value in own.values() if type(value) is ModuleType)
        return [own, *(namespace for namespace in held if id(namespace) in audited)]

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        """Note what the set-up of a fixture reaches, if more than one test can use the fixture."""
        code = getattr(unwrap(fixturedef.func), "__code__", None)
        if code and only_passes_calls_on(code.co_filename):
            self._library_fixtures[fixturedef.argname] = fixturedef.argnames
        else:
            self._asked_by_fixtures.update([fixturedef.argname, *fixturedef.argnames])
        if fixturedef.scope == "function":
            return (yield)
        probes = self._session.runtime.probes
        earlier = probes.take_hits()
        scope = self._file if fixturedef.scope in ("class", "module") else ANYWHERE
        try:
            value = yield
            is_immutable = isinstance(value, str | bytes | int | float | None)
            if not is_immutable and not is_builtin_fixture(fixturedef.func):
                self._shared_fixtures[fixturedef.argname] = bool(scope)
            return value
        finally:
            self._session.steps.read_journal()
            self._session.steps.totals.lingering[scope] |= probes.hits
            probes.hits |= earlier

    def before(self, item: pytest.Item) -> None:
        """Note the state of a test's own module, unless the previous test left it up to date."""
        if self._file != file_of(item.nodeid) or not isinstance(self._last, pytest.Function):
            self._changed_globals(_own_namespace(item))
        self._file, self._last = file_of(item.nodeid), item

    def after(self, item: pytest.Item, name: str, hits: Iterable[str]) -> None:
        """Note what a test reached, if it changed anything that a later test can see."""
        self._first_hits[name] = set(hits)
        self._first_steps[name] = self._session.runtime.probes.steps
        self._session.steps.totals.one_time_steps += self._session.runtime.probes.steps
        reached = {probe.partition("::")[0] for probe in hits if "::" in probe}
        namespaces = {
            id(namespace): namespace for shown in reached for namespace in self._within_reach(shown)
        }.values()
        threads, self._threads = self._threads, threading.active_count()
        totals = self._session.steps.totals
        if changed := self._changed_globals(namespaces):
            totals.changed_globals |= changed
            totals.lingering[IN_GLOBALS].update(hits)
        if self._threads > threads or self._session.runtime.effects.shared:
            totals.lingering[ANYWHERE].update(hits)
        if self._changed_globals(_own_namespace(item)):
            totals.lingering[self._file].update(hits)
        for fixture in self._shared_fixtures.keys() & self._fixtures_seen_by(item):
            scope = self._file if self._shared_fixtures[fixture] else ANYWHERE
            totals.lingering[scope].update(hits)

    def _fixtures_seen_by(self, item: pytest.Item) -> set[str]:
        """Return a test's fixtures, less those that only a plugin uses, as for its event loop."""
        code = getattr(unwrap(getattr(item, "function", print)), "__code__", None)
        asked = self._asked_by_fixtures.union(code.co_varnames if code else ())
        seen = [name for name in getattr(item, "fixturenames", ()) if name in asked]
        for name in seen:
            seen += [other for other in self._library_fixtures.get(name, ()) if other not in seen]
        return set(seen)

    def after_repeat(self, name: str, hits: Iterable[str], *, passed: bool) -> None:
        """Compare the two runs of a test. Code that ran in only one of them is behind a cache."""
        totals, steps = self._session.steps.totals, self._session.runtime.probes.steps
        if passed:
            totals.lingering[ANYWHERE] |= self._first_hits[name].symmetric_difference(hits)
            totals.one_time_steps -= min(self._first_steps[name], steps)
        else:
            totals.fragile.append(name)

    def _changed_globals(self, namespaces: Iterable[dict[str, Any]]) -> set[tuple[str, str]]:
        """Return the module and name of each global that changed since it was last looked at."""
        changed = set()
        for namespace in namespaces:
            state = module_state(namespace, depth=2, width=20)
            before = self._states.get(id(namespace), state)
            for name in before.keys() | state.keys() if before != state else ():
                # A new, empty container holds nothing yet: unittest leaves one on every class.
                has_changed = before.get(name, [0]) != state.get(name)
                # A logger remembers the levels that were asked for, and logs are not traced.
                if has_changed and type(namespace.get(name)) is not Logger:
                    changed.add((str(namespace.get("__name__")), name))
            self._states[id(namespace)] = state
        return changed


def _own_namespace(item: pytest.Item) -> list[dict[str, Any]]:
    module = item.module if isinstance(item, pytest.Function) else None
    return [vars(module)] if module is not None else []
