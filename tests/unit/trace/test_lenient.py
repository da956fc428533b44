import collections
import dataclasses
import datetime as dt
import gc
import hashlib
import itertools
import json
import logging
import threading
import weakref
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from mregtest.trace.comparison.divergence import event_divergence
from mregtest.trace.encoding import LenientEncoder
from mregtest.trace.encoding.addresses import ADDRESSES
from mregtest.trace.encoding.digests import Digests
from mregtest.trace.encoding.lenient import OverLimit, SharedState
from mregtest.trace.lines import Divergence, FoldedDivergence, trace_hash


def tree(value, **options):
    return json.loads(LenientEncoder(**options).event("return", value))[1]


class Node:
    def __init__(self, inner=None):
        self.inner = inner

    def method(self):
        pass


Pair = dataclasses.make_dataclass("Pair", ["first", "second"])


class Slotted:
    __slots__ = ("__private", "set", "unset")

    def __init__(self):
        self.set = 1
        self.__private = 2


def test_a_deep_object_shows_its_public_attributes_once_in_a_test():
    encoder, value = LenientEncoder(), Node(Node(Node(1)))
    value.inner.inner._hidden = 2
    first, second = (json.loads(encoder.event("return", value))[1] for _ in range(2))
    assert first["inner"]["inner"] == {"$object": "Node", "inner": 1}
    assert second["inner"]["inner"] == {"$object": "Node"}
    assert tree(value) == first  # Another test has an encoder of its own.


def test_format_2_holds_slots_in_their_declared_order():
    instance = type("Pair", (), {"__slots__": ("second", "first")})()
    instance.first, instance.second = 1, 2
    encoder = LenientEncoder()
    encoder.shared = SharedState(trace_format=2)
    assert list(json.loads(encoder.event("return", instance))[1]) == ["$object", "second", "first"]


def test_private_names_are_marked_and_count_in_no_hash():
    def line(kind, method, first, second, value=1):
        instance = type(kind, (), {"__slots__": (first, second)})()
        setattr(instance, first, value)
        setattr(instance, second, 2)
        return LenientEncoder().call_event("return", f"Cache.{method}", instance)

    original = line("_Link", "_find", "_a", "_b")
    assert original == b'["return",{"$$Cache._find":{"$object":"$$_Link","$$_a":1,"$$_b":2}}]\n'
    assert trace_hash(original) == trace_hash(line("_Entry", "_get", "_z", "_b"))
    for other in (line("_Link", "_find", "_a", "_b", 3), line("_Link", "_find", "a", "_b")):
        assert trace_hash(original) != trace_hash(other)
    assert tree(Slotted()) == {"$object": "Slotted", "$$_Slotted__private": 2, "set": 1}


@pytest.mark.parametrize("text", ["$$_a", '"$$_a":', '{"$object":"$$_a"}', "_a"])
def test_the_users_text_is_never_taken_for_a_private_name(text):
    def digests(wrap):
        words = (text, text.replace("_a", "_b"))
        return {trace_hash(LenientEncoder().event("return", wrap(word))) for word in words}

    assert len(digests(lambda word: {word: 1})) == len(digests(lambda word: {"a": word})) == 2


@pytest.mark.parametrize(
    ("iterator", "rest"),
    [
        (iter([1, 2, 3]), [2, 3]),
        (iter((1, 2, 3)), [2, 3]),
        (reversed([1, 2, 3]), [2, 1]),
        (iter({"a": 1, "b": 2}), ["b"]),
    ],
)
def test_an_iterator_shows_what_is_left_and_keeps_it(iterator, rest):
    next(iterator)
    assert tree(iterator)["$value"] == rest == list(iterator)


def test_a_native_value_is_named_unless_it_is_machinery():
    encoder = LenientEncoder()
    encoder.event("return", [hashlib.md5(), (n for n in ()), Node(itertools.cycle("a")), Slotted()])
    assert encoder.shared.unseen == {"_hashlib.HASH"}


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


@pytest.mark.parametrize(
    ("build", "field"),
    [
        (lambda last: [*range(70_000), last], "return[70000]"),
        (lambda last: [[n] * 500 for n in range(99)] + [[0, last]], "return[99][1]"),
        (lambda last: {**dict.fromkeys(range(70_000)), "end": last}, "return.end"),
        (lambda last: (list(range(40_000)), Node(Node(last))), "return[1].inner.inner"),
        (lambda last: Pair(list(range(40_000)), Pair(0, last)), "return.second.second"),
        (lambda last: {*range(40_000), -last}, "return"),
        (lambda last: "x\n" * 10**5 + str(last), "return"),
        (lambda last: bytes(10**6) + bytes([last]), "return"),
        (lambda last: np.append(np.zeros(2999), last).reshape(100, 30), "return[99][29]"),
        (lambda last: pd.DataFrame({"x": [*range(2000), last]}), "return.x[2000]"),
    ],
)
def test_a_change_in_a_large_value_is_seen_and_then_found(tmp_path, build, field):
    encoder = LenientEncoder()
    encoder.shared = SharedState(Digests(folder=str(tmp_path)))
    old, new = (encoder.event("return", build(last)) for last in (66, 77))
    assert len(old) < 500_000
    assert isinstance(event_divergence(old, new, run=1, event=0), FoldedDivergence)
    found = event_divergence(
        old, new, run=1, event=0, contents=lambda digest: (tmp_path / digest).read_bytes()
    )
    assert (found.field, type(found)) == (field, Divergence)
    assert "77" in found.actual or "M" in found.actual


def test_a_value_that_unfolds_without_end_is_over_the_limit():
    wide = []
    for _ in range(100):
        wide = [wide, wide]
    encoder = LenientEncoder()
    encoder.shared.values_left = 200_000
    with pytest.raises(OverLimit):
        encoder.event("return", wide)


def test_a_value_that_is_nested_too_deeply_is_named():
    deep = []
    for _ in range(5000):
        deep = [deep]
    encoder = LenientEncoder()
    encoder.event("return", deep)
    assert encoder.shared.unseen == {"list"}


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


def test_a_large_object_that_much_refers_to_reads_as_its_copies_would():
    shared = Node(list(range(500)))
    copies = [Node(list(range(500))) for _ in range(3)]
    assert tree([shared] * 3) == tree(copies)
    before = tree([shared] * 100)
    shared.inner[-1] = -1
    assert tree([shared] * 100) != before


def test_ids_are_masked_only_where_an_object_uses_them_as_keys():
    one, two, again = ADDRESSES[:3]
    numbers = {one: 1, two: 2, again: 1}

    def registry(*ids):
        return Node([{key: numbers[key] for key in ids}, set(ids)])

    assert tree(registry(one, two)) == tree(registry(again, two))
    assert tree(registry(one, two)) != tree(registry(two, one))
    assert tree(registry(one, again)) != tree(registry(one))
    assert tree({one: 1}) != tree({again: 1})
    assert tree(Node(one)) != tree(Node(again))


def test_ids_are_masked_as_keys_in_the_attributes_of_a_new_object():
    def events(function):
        values = ({"by_id": {key: 1}} for key in ADDRESSES[:3])
        return {LenientEncoder().call_event("return", function, value) for value in values}

    assert len(events("Registry.__init__")) == 1
    assert len(events("Registry.index")) == 3


def library_object(*, has_equality=False, **attributes):
    methods = {"__eq__": object.__eq__} if has_equality else {}
    value = type("Part", (), {"__module__": "pandas", **methods})()
    vars(value).update(attributes)
    return value


@pytest.mark.parametrize(
    ("holding", "is_seen"),
    [
        (lambda n: library_object(_body=n), True),
        (lambda n: library_object(pool=library_object(size=n)), True),
        (lambda n: library_object(_pools=[library_object(size=n)]), False),
        (lambda n: library_object(url=library_object(has_equality=True, _parts=n)), True),
        (lambda n: library_object(mine=Node(Node(n))), True),
        (lambda n: library_object(_pool=library_object(_started=n)), False),
        (lambda n: library_object(pool=library_object(slot=library_object(number=n))), False),
    ],
)
def test_the_inner_workings_of_a_librarys_object_are_left_out(holding, is_seen):
    assert (tree(holding(1)) != tree(holding(2))) == is_seen


class Field:
    __module__ = "pandas"

    def __init__(self, size, *, counter=0, lock=None):
        self.size, self.lock = size, lock
        self.uses, self._now = counter, size

    @property
    def now(self):
        return self._now


def test_a_librarys_own_numbers_are_left_out_and_what_it_takes_or_gives_is_not():
    assert tree(Field(3, counter=7)) == {"$object": "Field", "lock": None, "size": 3, "$$_now": 3}


def test_a_librarys_value_keeps_its_numbers_but_not_the_ids_of_its_parts():
    def initialise(self, left):
        self.width, self.origins = len(left), (id(left), hash(self))

    members = {"__module__": "pandas", "__init__": initialise, "__len__": len}
    assert tree(type("Sum", (), members)([0])) == {"$object": "Sum", "width": 1}


def test_a_librarys_object_that_holds_a_lock_is_only_a_name():
    assert tree(Field(3, lock=threading.Lock())) == {"$object": "Field"}


def test_containers_that_come_once_an_event_is_full_are_folded_whole():
    found = tree({"large": list(range(40_000)), "items": [1, 2, 3], "entries": {1: 2, 3: 4}})
    assert [one["$cut"] for one in found["items"]] == [3]
    assert [one["$cut"] for one, _ in found["entries"]["$dict"]] == [2]
