import bz2
import dataclasses
import gzip
import io
import itertools
import tarfile
import zipfile

import pytest

from mregtest.trace.comparison import contents
from mregtest.trace.comparison.constants import drifted_constants
from mregtest.trace.comparison.divergence import event_divergence, first_divergence
from mregtest.trace.encoding import Encoder
from mregtest.trace.lines import Divergence, event_line

event = Encoder().event
Item = dataclasses.make_dataclass("Item", ["id"])


def difference(old, new):
    found = event_divergence(event("result", old), event("result", new), run=1, event=0)
    return found.field, found.expected, found.actual


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"items": [0, Item(1)]}, {"items": [0, Item(2)]}, ("result.items[1].id", "1", "2")),
        ([1], [True], ("result[0]", "1", "True")),
        ((0.0,), (-0.0,), ("result[0]", "0.0", "-0.0")),
        ([1], (1,), ("result", "[1]", "(1,)")),
        ("a", b"a", ("result", "'a'", "b'a'")),
        ([1], [1, 2], ("result[1]", "<missing>", "2")),
        ({"a": 1, "b": 2}, {"b": 2}, ("result.a", "1", "<missing>")),
        ({"b": 2}, {"a": 1, "b": 2}, ("result.a", "<missing>", "1")),
        ({"a/b.txt": "x"}, {"a/b.txt": "y"}, ('result["a/b.txt"]', "'x'", "'y'")),
        ({(1, 2): 3}, {(1, 2): 4}, ("result[(1, 2)]", "3", "4")),
        ({1, 2}, {1}, ("result", "a set with 2", "a set without 2")),
        (
            {"a": 1, "b": 2},
            {"b": 2, "a": 1},
            ("result", "keys in the order ['a', 'b']", "keys in the order ['b', 'a']"),
        ),
        (
            "one\ntwo\nend",
            "one\ntwin\nend",
            ("result", "line 2, column 3: 'two\\n'", "line 2, column 3: 'twin\\n'"),
        ),
        (b"\0a", b"\0b", ("result", "offset 1: b'\\x00a'", "offset 1: b'\\x00b'")),
        (
            b"\0a23456789",
            b"\0b23456789",
            ("result", "offset 1: b'\\x00a23456789'", "offset 1: b'\\x00b23456789'"),
        ),
    ],
)
def test_the_field_and_both_values_are_named(old, new, expected):
    assert difference(old, new) == expected


def test_long_values_give_short_texts_that_differ():
    for make in (str, str.encode, lambda text: {text}, lambda text: {text: 1}):
        found = difference(*(make("x" * 70_000 + end + "y" * 99) for end in "ab"))
        assert found[1] != found[2]
        assert max(map(len, found)) < 200


def test_the_deepest_value_is_located():
    old, new = 1, 2
    for _ in range(200):
        old, new = {0: old}, {0: new}
    assert difference(old, new) == ("result" + "[0]" * 200, "1", "2")


def test_events_count_in_order_and_number():
    ack, drop = event("ack", {"n": 1}), event("drop", {})
    assert first_divergence([ack, drop], [ack, drop], run=3) is None
    assert first_divergence([ack, drop], [drop, ack], run=3) == Divergence(
        3, 0, "ack", "ack {'n': 1}", "drop {}"
    )
    assert first_divergence([ack], itertools.repeat(ack), run=3) == Divergence(
        3, 1, "ack", "<no more events>", "ack {'n': 1}"
    )
    assert first_divergence([ack], [ack[:5]], run=3).field == "ack"


def zipped(members, year=2020):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            info = zipfile.ZipInfo(name, (year, 1, 1, 0, 0, 0))
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def tarred(members, year=2020):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(content), year
            archive.addfile(info, io.BytesIO(content))
    return gzip.compress(stream.getvalue(), mtime=0)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_inside_an_archive_the_member_is_named(pack):
    def against(members, **options):
        return difference(pack({"a": b"1", "b": b"1\n2"}), pack(members, **options))[2]

    assert "member order: number 1 is 'b'" in against({"b": b"1\n2", "a": b"1"})
    assert "member 'a', time: 2021" in against({"a": b"1", "b": b"1\n2"}, year=2021)
    assert "member 'b', content: line 2, column 1: '3'" in against({"a": b"1", "b": b"1\n3"})
    assert "member 'b': missing" in against({"a": b"1"})
    assert "member 'a': missing" in against(dict.fromkeys("zyxwvu", b"1"))


def test_the_time_in_a_gzip_header_is_named():
    packed = (gzip.compress(b"a", mtime=time) for time in (5, 6))
    assert difference(*packed)[1:] == ("gzip, time: 5", "gzip, time: 6")


def test_a_damaged_or_huge_archive_gives_an_offset(monkeypatch):
    whole = zipped({"a": b"1"})
    assert difference(whole, whole[:-30])[1].startswith("offset ")
    monkeypatch.setattr(contents, "MAX_UNPACKED", 1000)
    packed = (gzip.compress(bytes(5000) + end, mtime=0) for end in (b"a", b"b"))
    assert difference(*packed)[1].startswith("offset ")


@pytest.mark.parametrize(
    "pack",
    [zipped, lambda files: gzip.decompress(tarred(files)), lambda files: bz2.compress(files["a"])],
    ids=["zip", "tar", "bzip2"],
)
def test_each_archive_is_unpacked_up_to_the_limit(pack, monkeypatch):
    monkeypatch.setattr(contents, "MAX_UNPACKED", 1000)
    data = pack({"a": bytes(5000)})
    for _ in range(2):
        assert [member.content for member in contents.archive_members(data)] == [bytes(1000)]


def test_the_constants_that_drifted_are_named_in_order():
    old, new = ([event_line("constants", dict.fromkeys("edcba", value))] for value in (1, 2))
    assert drifted_constants(old, new) == "The constants 'a', 'b', 'c', 'd', 'e' drifted"
