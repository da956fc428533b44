import os

import pytest


def test_assert():
    assert os.environ["PATH"] == "nowhere"


@pytest.mark.forked
def test_fails_in_a_fork():
    raise KeyError("in the child")


@pytest.mark.forked
def test_ends_its_fork():
    os._exit(5)


@pytest.mark.forked
def test_skips_in_a_fork():
    pytest.skip()


def test_subtest_fails_after_a_skip(subtests):
    with subtests.test():
        pytest.skip()
    with subtests.test():
        raise ValueError


def test_skips_after_a_subtest(subtests):
    with subtests.test():
        pass
    pytest.skip()


@pytest.fixture
def broken_teardown():
    yield
    raise OSError


def test_teardown_fails_after_a_skip(broken_teardown):
    pytest.skip()


def test_fails_by_a_hook():
    pass
