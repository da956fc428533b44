"""The pytest plugin that replays tests marked `@pytest.mark.mregtest` under plain pytest.

Every pytest session loads this module, so the rest of mregtest is imported only when a test has the
marker or asks for the fixture.
"""

import pytest

from mregtest._scenario import MARKER_HELP, Run


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", MARKER_HELP)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Make each marked test run as a replay."""
    for item in items:
        if item.get_closest_marker("mregtest"):
            # The runs happen in their own processes, so the body does not run in this one.
            item.runtest = lambda item=item: _replay(item)  # type: ignore[method-assign,misc]


def _replay(item: pytest.Item) -> None:
    from mregtest.cli.marked import replay_marked

    if any(marker.args for marker in item.iter_markers("mregtest")):
        pytest.fail("mregtest: the marker takes its options by name, as in runs=50.", pytrace=False)
    replay_marked(item)


@pytest.fixture
def mregtest_run(request: pytest.FixtureRequest) -> Run:
    """Return the test's `Run`. Outside a replay it has a seed and a clock, and drops its events."""
    from mregtest.cli.marked import standalone_run

    return standalone_run(request.node)
