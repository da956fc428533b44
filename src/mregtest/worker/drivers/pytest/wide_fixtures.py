"""Traces fixtures that outlast a test apart from the test during which pytest runs them.

pytest sets up such a fixture in the first run of its first test, and tears it down in the last run
of its last. Each run of a test must have the same trace all the same.
"""

from collections import defaultdict
from collections.abc import Callable, Generator
from typing import Any

import pytest

from mregtest.trace.recording.fixture_events import FixtureEvents
from mregtest.worker.drivers.pytest.public_path import keep_output, take_output
from mregtest.worker.drivers.pytest.traced_test import TracedTest


class WideFixtures:
    """A pytest plugin that keeps the events of each set-up, and drops those of each teardown."""

    def __init__(self, running: Callable[[], TracedTest | None]) -> None:
        self._running = running
        self._events: dict[pytest.Item, FixtureEvents] = defaultdict(FixtureEvents)
        self._item: pytest.Item | None = None
        self._active: pytest.FixtureDef[Any] | None = None  # The outermost, if one asks for more.
        # These have asked for a wider one, whose events a later set-up would lack.
        self._askers: set[tuple[pytest.Item | None, pytest.FixtureDef[Any]]] = set()

    def start(self, item: pytest.Item) -> FixtureEvents:
        """Note that a run of this test starts, and return the events of its fixtures."""
        self._item, self._active = item, None
        self._events[item].rewind()
        return self._events[item]

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        if self._active:
            self._askers.add((self._item, self._active))
        self._enter(fixturedef, is_kept=(self._item, fixturedef) not in self._askers)
        try:
            return (yield)
        finally:
            self._leave(fixturedef)
            # The finaliser that is added last runs first, and so marks the start of the teardown.
            fixturedef.addfinalizer(lambda: self._enter(fixturedef, is_kept=False))

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        self._leave(fixturedef)

    def _enter(self, fixture: pytest.FixtureDef[Any], *, is_kept: bool) -> None:
        test, item = self._running(), self._item
        if self._active or test is None or item is None or not test.has_parts:
            return
        self._active = fixture
        keep_output(item)
        test.end_part()
        test.begin_part(self._events[item].writer_for(fixture) if is_kept else _drop)

    def _leave(self, fixture: pytest.FixtureDef[Any]) -> None:
        test, item = self._running(), self._item
        if fixture is self._active and test is not None and item is not None:
            self._active = None
            test.trace_output(*take_output(item.config))
            test.end_part()
            test.begin_part()


def _drop(line: bytes) -> None:
    """Take a line that goes into no trace."""
