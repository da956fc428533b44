"""Measures the fixtures that outlast a test, so that forks can start after the costly ones."""

from collections.abc import Generator
from typing import Any

import pytest

from mregtest.interpreter import real
from mregtest.worker.session import Session


class FixtureCosts:
    """A pytest plugin that adds each set-up of such a fixture to the totals of the run."""

    def __init__(self, session: Session) -> None:
        self._meter = session.meter
        self._probes = session.runtime.probes
        self._effects = session.runtime.effects

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        effects, earlier = self._effects, self._probes.take_hits()
        had_reached_out, effects.needs_cleanup = effects.needs_cleanup, False
        started = real.monotonic()
        try:
            value = yield
            self._meter.read_journal()
            is_for_all = fixturedef.scope == "session" and not fixturedef.params
            self._meter.fixtures.append(
                {
                    "name": fixturedef.argname,
                    "seconds": real.monotonic() - started,
                    "hits": list(self._probes.hits) if fixturedef.scope == "session" else [],
                    "is_forkable": is_for_all and not effects.needs_cleanup,
                }
            )
            return value
        finally:
            self._probes.hits |= earlier
            effects.needs_cleanup |= had_reached_out
