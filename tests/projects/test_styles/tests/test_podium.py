import os
import unittest
from unittest import mock

import podium
import pytest

NAMES = {"oak", "elm", "ash", "yew"}


class Ranking(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scores = [3, 1, 2]

    def test_class(self):
        self.assertTrue(podium.by_class(self.scores))

    def test_subtests(self):
        for size in (1, 3):
            with self.subTest(size=size):
                self.assertTrue(podium.by_subtest(self.scores[:size]))


@pytest.mark.parametrize("names", ["-".join(NAMES)])
def test_id_depends_on_hash_order(names):
    assert podium.by_parameter([3, 1, 2])


def test_clears_the_environment_and_moves(tmp_path):
    os.environ.clear()
    os.chdir(tmp_path)
    with mock.patch("builtins.open"), mock.patch("os.write"), mock.patch("json.dumps"):
        assert podium.in_a_mess([3, 1, 2])


def test_temporary_path(tmp_path):
    assert podium.written(tmp_path, [3, 1, 2]).read_text() == "[1, 2, 3]"


@pytest.mark.xfail(strict=True)
def test_expected_to_fail():
    assert podium.only_by_excused_tests([2, 1]) == [2, 1]
