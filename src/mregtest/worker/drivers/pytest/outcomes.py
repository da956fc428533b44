"""Reads the outcome of a test from pytest's reports, in whichever process they were made."""

from collections.abc import Callable, Generator

import pytest

from mregtest.worker.drivers.pytest.public_path import PublicPath
from mregtest.worker.drivers.pytest.traced_test import Failure, TracedTest, failure_of
from mregtest.worker.session import Session

# pytest-forked sends a report's attributes from its child to the worker.
_FAILURE = "mregtest_failure"


class OutcomeReader:
    """A pytest plugin that passes each report to the test that is running.

    It is registered last, so it sees a report after every other plugin has changed it.
    """

    def __init__(
        self, session: Session, path: PublicPath, running: Callable[[], TracedTest | None]
    ) -> None:
        self._session = session
        self._path = path
        self._running = running

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        failure = failure_of(error, report) if report.failed else None
        if not self._session.channel.is_ours:
            setattr(report, _FAILURE, failure and tuple(failure))
        elif test := self._running():
            test.has_own_reports = True
            self._path.note_report(report)
            test.add_report(report, failure)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Take in the reports of subtests, and of tests that a plugin ran in another process."""
        test = self._running()
        if test is None or not self._session.channel.is_ours:
            return
        if not test.has_own_reports:
            sent = getattr(report, _FAILURE, None)
            failure = Failure(*sent) if sent else failure_of(None, report)
            test.add_report(report, failure if report.failed else None)
        if hasattr(report, "context"):
            test.resume_after_subtest()
