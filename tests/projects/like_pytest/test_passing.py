import datetime
import os
import subprocess
import sys
import time
import unittest

import checks
import pytest
import shelf
import time_machine
import typed
import typeguard


def test_assert_message():
    number = 1
    with pytest.raises(AssertionError, match="1 == 2"):
        assert number == 2


def test_rewritten_helper():
    checks.has_order([2, 1], [1, 2])
    with pytest.raises(AssertionError, match=r"assert \[1\] == \[2\]"):
        checks.has_order([1], [2])


def test_import_hook():
    assert typed.ordered([2, 1]) == [1, 2]
    typed.capped(12.5)
    with pytest.raises(typeguard.TypeCheckError):
        typed.ordered("ab")


@pytest.mark.forked
def test_forked():
    os.environ["SET_IN_A_FORK"] = "1"
    assert shelf.in_a_fork() == [1, 2]


def test_after_the_fork():
    assert "SET_IN_A_FORK" not in os.environ


class Subtests(unittest.TestCase):
    def test_skipped_subtest(self):
        with self.subTest():
            self.skipTest("not yet")
        self.assertEqual(shelf.after_a_skip(), [1, 2])


def test_child_imports_the_mutant():
    subprocess.run([sys.executable, "-c", "import shelf"], check=True)
    assert shelf.in_a_lambda([2, 1]) == [1, 2]


def test_escape_hatch():
    hatch = time_machine.escape_hatch
    with pytest.raises(ValueError, match="Not currently"):
        hatch.time.time()
    before, today = time.time(), datetime.datetime.now()
    with time_machine.travel(0):
        readings = [
            hatch.time.time(),
            hatch.time.time_ns() / 1e9,
            hatch.datetime.datetime.now(datetime.UTC).timestamp(),
            time.mktime(hatch.time.localtime()),
        ]
        assert readings == pytest.approx([before] * 4, abs=60)
        assert hatch.time.strftime("%Y") == str(today.year)
        assert hatch.time.gmtime(0).tm_year == 1970


def test_in_the_plain_world_only():
    assert shelf.in_some_worlds() == [1, 2]
    assert os.environ["TZ"].startswith("UTC")


@pytest.mark.mregtest(runs=3, pin=["timezone"])
def test_marked():
    assert shelf.with_a_pin() == [1, 2]
    assert os.environ["TZ"].startswith("UTC")
