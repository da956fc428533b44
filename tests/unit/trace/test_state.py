"""Fingerprints see what a call has changed, and not what it has only read."""

import threading
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from mregtest.trace.state.fingerprints import module_state


class Tagged(type):
    __hash__ = type.__hash__

    def __eq__(cls, other):
        return cls.tag == other.tag


class Bytes(bytearray):
    pass


def counting():
    counts = [{"a": 0}]

    def count():
        counts[0]["a"] += 1

    return count


def is_changed_by(action, value):
    before = module_state({"value": value}, depth=2, width=20)
    action(value)
    return module_state({"value": value}, depth=2, width=20) != before


@pytest.mark.parametrize(
    ("value", "action"),
    [
        (SimpleNamespace(**{f"a{n}": 0 for n in range(25)}), lambda it: setattr(it, "a24", 1)),
        (counting(), lambda count: count()),
        (Bytes(), lambda data: data.append(1)),
        ([0] * 100, lambda items: items.append(0)),
        ({"key": [1]}, lambda entries: entries["key"].pop()),
    ],
)
def test_a_change_is_seen(value, action):
    assert is_changed_by(action, value)


@pytest.mark.parametrize(
    ("value", "action"),
    [
        (PurePosixPath("/a/b"), lambda path: (str(path), hash(path))),
        (Tagged("Odd", (), {})(), id),
        (threading.local(), lambda own: setattr(own, "connection", 1)),
        ({"key": [1]}, lambda entries: entries.update(key=[1])),
    ],
)
def test_reading_a_value_or_putting_back_an_equal_one_is_no_change(value, action):
    assert not is_changed_by(action, value)
