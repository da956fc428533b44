"""The digest that shows whether a mutant has left something in the package's globals."""

import sys
from collections import deque
from datetime import date
from functools import lru_cache
from types import SimpleNamespace

import pytest

from mregtest.runtime.drivers.pytest.globals_digest import GlobalsDigest


class Private:
    def __init__(self, value):
        self._value = value

    def __eq__(self, other):
        raise AssertionError("the user's code ran")

    __hash__ = __repr__ = __getstate__ = __eq__


def cached(number):
    function = lru_cache(lambda _: [number])
    function(0)
    return function


def cyclic(number):
    items = [number]
    items.append(items)
    return items


@pytest.fixture
def digest_of(monkeypatch):
    def digest(*states):
        found = GlobalsDigest([("example", "STATE")])
        for state in states:
            monkeypatch.setitem(sys.modules, "example", SimpleNamespace(STATE=state))
            found.add_present_state()
        return found.digest

    return digest


@pytest.mark.parametrize(
    "holding",
    [
        lambda number: Private(Private(Private(Private([number])))),
        lambda number: {f"key{number}": None},
        lambda number: dict.fromkeys([number, 3 - number]),
        lambda number: deque([date(2020, 1, number)]),
        lambda number: bytearray([number]),
        lambda number: lambda: number,
        cached,
        cyclic,
    ],
)
def test_a_change_shows_however_it_is_held(digest_of, holding):
    assert digest_of(holding(1)) == digest_of(holding(1)) != digest_of(holding(2))


def test_a_state_that_a_later_test_overwrites_still_counts(digest_of):
    assert digest_of([1], []) != digest_of([2], [])


@pytest.mark.parametrize("large", [[0] * 60_000, ["x" * 1_000_000] * 60], ids=["many", "long"])
def test_states_that_are_too_large_together_have_no_digest(digest_of, large):
    assert digest_of(large, [], []) is not None
    assert digest_of(large, large, []) is None
