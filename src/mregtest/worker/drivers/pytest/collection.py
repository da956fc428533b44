"""Limits collection to the tests that a worker needs, since it costs more than most tests do."""

from collections.abc import Collection
from pathlib import PurePosixPath

import pytest

from mregtest.worker.protocol.source import file_of


class CollectionFilter:
    """A pytest plugin that skips what holds none of the needed tests. At first all are needed."""

    def __init__(self) -> None:
        self._paths: set[str] | None = None  # The node ids of files, and of the folders above them.
        self._names: set[str] | None = None

    def keep_only(self, tests: Collection[str]) -> None:
        """From now on, skip other files and other functions."""
        files = set(map(file_of, tests))
        self._paths = files | {str(up) for file in files for up in PurePosixPath(file).parents}
        self._names = {part for test in tests for part in test.partition("[")[0].split("::")}

    def _is_in_needed_file(self, node_id: str) -> bool:
        return self._paths is None or file_of(node_id) in self._paths

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        # pytest stops if it cannot find something that its command line names.
        is_named = collector.session.isinitpath(collector.path, with_parents=True)
        if is_named or collector is collector.session or self._is_in_needed_file(collector.nodeid):
            return None
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str
    ) -> list[pytest.Item] | None:
        is_needed = self._names is None or name in self._names
        return None if is_needed and self._is_in_needed_file(collector.nodeid) else []
