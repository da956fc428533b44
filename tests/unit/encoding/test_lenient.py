import collections
import dataclasses
import datetime as dt
import gc
import json
import logging
import threading
import weakref
from unittest import mock

import pytest

from mregtest.runtime.encoding import Encoder


def tree(value, **options):
    return json.loads(Encoder(lenient=True, **options).event("return", value))[1]


class Node:
    def __init__(self, inner=None):
        self.inner = inner

    def method(self):
        pass


class Slotted:
    __slots__ = ("__private", "set", "unset")

    def __init__(self):
        self.set = 1
        self.__private = 2


def test_plain_objects_are_followed_two_deep():
    second = {"$object": "Node", "inner": {"$object": "Node"}}
    assert tree(Node([Node(Node(1))])) == {"$object": "Node", "inner": [second]}
    assert tree(Slotted()) == {"$object": "Slotted", "_Slotted__private": 2, "set": 1}


@pytest.mark.parametrize(
    ("value", "form"),
    [
        (Node().method, {"$function": "Node.method"}),
        (len, {"$function": "len"}),
        (Node, {"$class": "Node"}),
        (json, {"$module": "json"}),
        ((n for n in ()), {"$object": "generator"}),
        (threading.Lock(), {"$opaque": "lock"}),
        (threading.Thread(), {"$opaque": "Thread"}),
        (logging.getLogger("a"), {"$opaque": "Logger"}),
        (weakref.WeakSet(), {"$opaque": "WeakSet"}),
    ],
)
def test_machinery_is_a_name(value, form):
    assert tree(value) == form


def test_a_mock_is_not_called():
    fake = mock.MagicMock(spec=dict)
    assert tree(fake) == {"$opaque": "MagicMock"}
    assert fake.mock_calls == []


def spying(calls, *bases):
    """A class that notes every special method that is run on it or on its instances."""

    def spy(owner, name):
        def method(self, *arguments):
            calls.append(name)
            return getattr(owner, name)(self, *arguments)

        return method

    special = ("getattribute", "iter", "len", "repr", "str", "eq", "getitem")
    names = ["items", *(f"__{name}__" for name in special)]
    meta = type(
        "Meta", (type(bases[0]),), {n: spy(type, n) for n in ("__getattribute__", "__hash__")}
    )
    members = {name: spy(bases[0], name) for name in names}
    members["__hash__"] = lambda self: calls.append("__hash__") or 1
    members["__class__"] = property(lambda self: calls.append("__class__"))
    members["utcoffset"] = lambda self, when: calls.append("utcoffset")
    return meta("Spy", bases, members)


@pytest.mark.parametrize(
    ("base", "arguments"),
    [
        (Node, [7]),
        (list, [[7]]),
        (tuple, [[7]]),
        (dict, [{"a": 7}]),
        (set, [[7]]),
        (str, ["7"]),
        (int, [7]),
        (float, [7]),
        (bytes, [b"7"]),
        (collections.deque, [[7]]),
        (collections.OrderedDict, [{"a": 7}]),
        (collections.UserList, [[7]]),
        (dataclasses.make_dataclass("Data", ["a"]), [7]),
        (collections.namedtuple("Pair", "a"), [7]),
        (ValueError, [7]),
        (dt.datetime, [2007, 1, 1]),
    ],
)
def test_none_of_the_users_code_runs(base, arguments):
    calls = []
    value = spying(calls, base)(*arguments)
    holder = [value, {value}, collections.OrderedDict({value: 1})]
    calls.clear()
    encoded = tree(holder, ignore=["**.other"])
    assert calls == []
    assert "7" in json.dumps(encoded[0])


def test_a_users_time_zone_is_not_asked():
    calls = []
    moment = dt.datetime(2020, 1, 1, tzinfo=spying(calls, dt.tzinfo)())
    calls.clear()
    assert tree(moment) == {"$datetime": "2020-01-01T00:00:00[Spy]"}
    assert calls == []


def test_addresses_are_masked_before_members_are_sorted():
    def reprs(first, second):
        return {f"<A at 0x{first:012x}> one", f"<A at 0x{second:012x}> two"}

    assert tree(reprs(1, 2)) == tree(reprs(2, 1))
    assert tree(repr(mock.Mock())) == "<Mock id='...'>"
    assert tree("bad opcode at 0x1f") == "bad opcode at 0x1f"


def test_keys_that_masking_makes_equal_are_all_kept():
    things = [object(), object()]
    encoded = tree({repr(thing): number for number, thing in enumerate(things)})
    assert [value for _, value in encoded["$dict"]] == [0, 1]


def test_large_and_deep_values_are_cut():
    wide = deep = []
    for _ in range(100):
        wide = [wide, wide]
    for _ in range(5000):
        deep = [deep]
    for value in (wide, deep, list(range(10**5)), dict.fromkeys(range(10**5))):
        encoded = json.dumps(tree(value))
        assert "$cut" in encoded
        assert len(encoded) < 500_000


def test_where_a_set_is_cut_does_not_depend_on_its_order():
    class Colliding(tuple):
        def __hash__(self):
            return 0

    members = [Colliding(range(start, start + 9000)) for start in range(5)]
    forward = set(members)
    members.reverse()
    backward = set(members)
    assert list(forward) != list(backward)
    assert "$cut" in json.dumps(tree(forward))
    assert tree(forward) == tree(backward)


def test_a_change_at_the_end_of_long_text_still_counts():
    assert tree("x" * 10**6 + "a") != tree("x" * 10**6 + "b")


def test_a_broken_hook_or_object_raises_nothing():
    assert tree(Node(1), hook=lambda value: 1 / 0) == {"$object": "Node", "inner": 1}
    view = memoryview(b"")
    view.release()
    assert tree(view) == {"$opaque": "memoryview"}


def test_an_encoded_class_can_still_be_freed():
    temporary = type("Temporary", (), {"__slots__": ("a", "__dict__")})
    assert tree(temporary()) == {"$object": "Temporary"}
    alive = weakref.ref(temporary)
    del temporary
    gc.collect()
    assert alive() is None
