import pytest
import pytest_forked

pytest.register_assert_rewrite("checks")

serialize = pytest_forked.serialize_report


def serialize_report(report):
    """pytest-forked 1.7 cannot send the `_id` that reports have since pytest 9.2."""
    fields = serialize(report)
    fields.pop("_id", None)
    return {**fields, "nodeid": report.nodeid}


pytest_forked.serialize_report = serialize_report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call" and item.name == "test_fails_by_a_hook":
        report.outcome, report.longrepr = "failed", "the hook says so"
    return report
