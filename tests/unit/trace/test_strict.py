import array
import collections
import dataclasses
import datetime as dt
import decimal
import enum
import fractions
import ipaddress
import json
import pathlib
import re
import struct
import sys
import types
import uuid
import zoneinfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest.trace.encoding import Encoder, LenientEncoder, Unencodable, plain, show
from mregtest.trace.lines import trace_hash


def line(value, **options):
    return Encoder(**options).event("result", value)


@dataclasses.dataclass(slots=True)
class Point:
    x: object
    y: object = 0


class Colour(enum.Enum):
    RED = 1


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Name(str):
    pass


class Thing:
    pass


Pair = collections.namedtuple("Pair", "left right")
NEW_YEAR = dt.datetime(2020, 1, 1)
OTHER_NAN = struct.unpack(">d", bytes.fromhex("7ff8000000000001"))[0]

FORMS = [
    ([None, True, 1, 1.0, -0.0, "é\n"], '[null,true,1,1.0,-0.0,"é\\n"]'),
    ({"b": 1, "a b": 2}, '{"b":1,"a b":2}'),
    ({"$tuple": [1]}, '{"$dict":[["$tuple",[1]]]}'),
    ({1: 2}, '{"$dict":[[1,2]]}'),
    ((1,), '{"$tuple":[1]}'),
    ({"b", "a", 1}, '{"$set":["a","b",1]}'),
    (frozenset(), '{"$frozenset":[]}'),
    (float("nan"), '{"$float":"nan"}'),
    (OTHER_NAN, '{"$float":"nan:7ff8000000000001"}'),
    (float("-inf"), '{"$float":"-inf"}'),
    (16**5000, '{"$int":"0x1' + "0" * 5000 + '"}'),
    ("a\ud83d\ude00", '{"$str":["a",55357,56832]}'),
    (b"text\n", '{"$bytes":"text\\n"}'),
    (b"\x00\xff", '{"$base64":"AP8="}'),
    (bytearray(b"a"), '{"$object":"bytearray","$value":{"$bytes":"a"}}'),
    (1 - 2j, '{"$complex":[1.0,-2.0]}'),
    (range(3), '{"$range":[0,3,1]}'),
    (Name("a"), '{"$object":"Name","$value":"a"}'),
    (Point(1), '{"$dataclass":"Point","x":1,"y":0}'),
    (Pair(1, 2), '{"$namedtuple":"Pair","left":1,"right":2}'),
    (Colour.RED, '{"$enum":"Colour.RED","$value":1}'),
    (Access.READ | Access.WRITE, '{"$enum":"Access","$value":3}'),
    (collections.Counter("aa"), '{"$object":"Counter","$value":{"a":2}}'),
    (collections.defaultdict(list), '{"$object":"defaultdict","$value":{}}'),
    (collections.deque([1], 2), '{"$object":"deque","$value":[1],"maxlen":2}'),
    (collections.UserDict(a=1), '{"$object":"UserDict","data":{"a":1}}'),
    (types.MappingProxyType({"a": 1}), '{"$object":"mappingproxy","$value":{"a":1}}'),
    (types.SimpleNamespace(a=1), '{"$object":"SimpleNamespace","a":1}'),
    ({"a": 1}.keys(), '{"$object":"dict_keys","$value":["a"]}'),
    (collections.OrderedDict(a=1).values(), '{"$object":"dict_values","$value":[1]}'),
    (array.array("i", [1]), '{"$array":"i","$value":[1]}'),
    (NEW_YEAR.date(), '{"$date":"2020-01-01"}'),
    (NEW_YEAR.replace(fold=1), '{"$datetime":"2020-01-01T00:00:00 fold"}'),
    (NEW_YEAR.replace(tzinfo=dt.UTC), '{"$datetime":"2020-01-01T00:00:00+00:00"}'),
    (
        NEW_YEAR.replace(tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        '{"$datetime":"2020-01-01T00:00:00+01:00[Europe/Paris]"}',
    ),
    (dt.time(1, 2), '{"$time":"01:02:00"}'),
    (dt.timedelta(1, 2, 3), '{"$timedelta":[1,2,3]}'),
    (dt.timezone(dt.timedelta(hours=1), "CET"), '{"$zone":["CET",3600.0]}'),
    (decimal.Decimal("1.50"), '{"$decimal":"1.50"}'),
    (fractions.Fraction(1, 3), '{"$fraction":[1,3]}'),
    (uuid.UUID(int=1), '{"$uuid":"00000000-0000-0000-0000-000000000001"}'),
    (pathlib.Path("a/b"), '{"$path":"a/b"}'),
    (ipaddress.ip_address("::1"), '{"$ipaddress":"::1"}'),
    (re.compile("a"), '{"$pattern":["a",32]}'),
    (KeyError, '{"$class":"KeyError"}'),
    (KeyError("k"), '{"$exception":"KeyError","args":["k"]}'),
    (OSError(2, "no", "f"), '{"$exception":"FileNotFoundError","args":[2,"no"],"filename":"f"}'),
    ("<a at 0x7f0000000000>", '"<a at 0x7f0000000000>"'),
]


@pytest.mark.parametrize(("value", "form"), FORMS, ids=[form[:30] for _, form in FORMS])
def test_each_type_has_one_fixed_form(value, form):
    assert line(value) == f'["result",{form}]\n'.encode()
    assert 0 < len(show(plain(value))) <= 120


def test_the_hash_of_a_trace_is_fixed():
    expected = "abb7f8553904b27ca37ff4b6434eee285c886bd158d5b957d03a2d353d0ae7c7"
    assert trace_hash(line({"a": (1, 2.5)})) == expected


def identical(left, right):
    if type(left) is not type(right):
        return False
    if type(left) is float:
        return struct.pack("d", left) == struct.pack("d", right)
    if type(left) is dict:
        return identical(list(left.items()), list(right.items()))
    if type(left) in (list, tuple):
        return len(left) == len(right) and all(map(identical, left, right))
    return left == right


def decoded(tree):
    """An independent reader: whatever can be read back was encoded without loss."""
    if type(tree) is list:
        return list(map(decoded, tree))
    if type(tree) is not dict:
        return tree
    match tree:
        case {"$tuple": items}:
            return tuple(decoded(items))
        case {"$set": items}:
            return set(decoded(items))
        case {"$dict": pairs}:
            return dict(decoded(pairs))
        case {"$str": parts}:
            return "".join(chr(part) if type(part) is int else part for part in parts)
        case {"$float": text} if ":" in text:
            return struct.unpack(">d", bytes.fromhex(text[4:]))[0]
        case {"$float": text}:
            return float(text)
    return {key: decoded(value) for key, value in tree.items()}


TEXT = st.sampled_from(["", "a", "$set", "$dict", "nan", "\r\u2028", "\ud83d\ude00", "\U0001f600"])
KEYS = st.none() | st.booleans() | st.integers() | TEXT
VALUES = st.recursive(
    KEYS | st.floats() | st.sets(KEYS),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(VALUES)
def test_a_value_can_be_read_back_from_its_one_line(value):
    (only,) = line(value).splitlines()
    assert identical(decoded(json.loads(only)[1]), value)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.text() | st.sampled_from(["null", "$dict", "a.null", "\ud800"]),
    st.none() | st.booleans() | st.integers() | st.sampled_from([10**600, -(10**600)]),
)
def test_a_test_writes_a_small_result_as_a_scenario_does(key, value):
    event = {key: value}
    assert LenientEncoder().event("null", event) == Encoder().event("null", event)


def test_order_counts_in_dicts_but_not_in_sets():
    assert line({"a": 1, "b": 2}) != line({"b": 2, "a": 1})
    assert list({0, 8}) != list({8, 0})
    assert line({0, 8}) == line({8, 0})


@pytest.mark.parametrize("keys", [["a", "b", "c"], [(1,), 2.5, "c"]])
def test_an_ordered_dict_keeps_the_order_that_it_was_moved_to(keys):
    ordered = collections.OrderedDict.fromkeys(keys)
    ordered.move_to_end(keys[0])
    assert plain(ordered)["$value"] == plain(dict(ordered.items()))


def test_sharing_does_not_count_but_a_cycle_does():
    shared = [1]
    assert line([shared, shared]) == line([[1], [1]])
    loop = {"next": []}
    loop["next"].append(loop)
    assert plain([loop]) == [{"next": [{"$cycle": 2}]}]


def test_the_decimal_context_does_not_count():
    with decimal.localcontext(capitals=0):
        assert plain(decimal.Decimal("1e9")) == {"$decimal": "1E+9"}


@pytest.mark.parametrize("value", [Thing(), object(), len, lambda: 0, sys, iter([1])])
def test_a_refusal_names_the_field_the_type_and_the_hook(value):
    with pytest.raises(Unencodable) as caught:
        line({"items": [0, Point({"a.b": value})]})
    for part in ('result.items[1].x["a.b"]', type(value).__name__, "mregtest_encode"):
        assert part in str(caught.value)


def test_a_generator_is_not_consumed():
    numbers = (number for number in [1, 2])
    with pytest.raises(Unencodable):
        line(numbers)
    assert list(numbers) == [1, 2]


def test_the_hook_comes_first_for_all_but_exact_builtins():
    asked = []

    def hook(value):
        asked.append(value)
        if isinstance(value, decimal.Decimal):
            return round(value, 1)
        return {"kind": "thing"} if isinstance(value, Thing) else None

    values = [Thing(), decimal.Decimal("1.26"), Colour.RED]
    assert json.loads(line([*values, 1, ("a",)], hook=hook))[1][:2] == [
        {"$custom": "Thing", "$value": {"kind": "thing"}},
        {"$decimal": "1.3"},
    ]
    assert asked == values


def test_a_broken_hook_is_blamed():
    with pytest.raises(Unencodable, match=r"result\[0\].*hook failed.*ZeroDivisionError"):
        line([Thing()], hook=lambda value: 1 / 0)


def nested(depth):
    value = 0
    for _ in range(depth):
        value = Point(value)
    return value


def test_depth_is_limited_and_independent_of_the_callers_stack():
    def from_deep(frames):
        return from_deep(frames - 1) if frames else line(nested(200))

    limit = sys.getrecursionlimit()
    assert from_deep(limit - 150) == line(nested(200))
    assert sys.getrecursionlimit() == limit
    with pytest.raises(Unencodable, match="200 levels") as caught:
        line(nested(5000))
    assert len(str(caught.value)) < 400


def test_size_is_limited():
    with pytest.raises(Unencodable, match="10,000,000 values"):
        line(["x" * 1_000_000] * 1000)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"a": (1,), 2: set()}, "{'a': (1,), 2: set()}"),
        (Point(b"\0", Colour.RED), "Point(x=b'\\x00', y=Colour.RED)"),
        (Access.READ, "Access(1)"),
        (ValueError("no"), "ValueError('no')"),
        (fractions.Fraction(1, 3), "Fraction(1, 3)"),
        (list(range(1000)), str(list(range(1000)))[:117] + "..."),
    ],
    ids=range(6),
)
def test_show_reads_like_python(value, text):
    assert show(plain(value)) == text
