import dataclasses
import re

import pytest

from mregtest._errors import MregtestError, UsageError
from mregtest.replay.records import Record, RecordStore
from mregtest.trace.lines import trace_hash
from support import REPOSITORY

SAMPLES = REPOSITORY / "tests/samples/records"
TRACE = [b'["ack",{"window":2}]\n', '["result","é\u2028"]\n'.encode()]
RECORD = Record(
    name="scenarios.py:acks",
    hash=trace_hash(b"".join(TRACE)),
    seed=1,
    packages=("link",),
    platform="linux",
    machine="x86_64",
    python="3.11.7",
    constants={"model": "small"},
    ignore=("**.id",),
    pin=("clock",),
)


@pytest.fixture
def store(tmp_path):
    store = RecordStore(tmp_path / "replays")
    store.write(RECORD, iter(TRACE))
    return store


def resave(store, change):
    path = store.path(RECORD.name)
    path.write_bytes(change(path.read_bytes()))


def test_the_sample_is_read_and_is_what_gets_written(store):
    samples = RecordStore(SAMPLES)
    assert samples.read(RECORD.name) == RECORD
    assert list(samples.trace_lines(RECORD.name)) == TRACE
    written, sample = (each.path(RECORD.name).read_text("utf-8") for each in (store, samples))
    assert written == sample


def test_nothing_recorded_is_no_error(tmp_path):
    store = RecordStore(tmp_path / "replays")
    assert (store.read("a"), store.names()) == (None, [])


def test_any_name_gets_a_safe_file_of_its_own(store):
    names = ["t.py::test[a/b]", "t.py::test[A/b]", "../up", "CON", "", "日本\udc80", "x" * 999]
    for name in names:
        store.write(dataclasses.replace(RECORD, name=name, hash=trace_hash(b"")), [])
    assert store.names() == sorted([*names, RECORD.name])
    for name in names:
        assert re.fullmatch(r"[a-z0-9_-]{1,90}\.trace", store.path(name).name)
        assert list(store.trace_lines(name)) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b" \n\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.decode().encode("utf-16"),
        bytes.rstrip,
    ],
)
def test_the_way_it_was_saved_does_not_count(store, change):
    resave(store, change)
    assert store.read(RECORD.name) == RECORD
    assert list(store.trace_lines(RECORD.name)) == TRACE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"window":2', b'"window":3', "does not match its hash"),
        (TRACE[1], b"", "does not match its hash"),
        (b'["result"', b'<<<<<<< HEAD\n["result"', "merge conflict at line 23"),
        (b'  "hash"', b'<<<<<<< HEAD\n  "hash"', "merge conflict at line 6"),
        (b'"seed": 1', b'"seed": "1"', "no valid 'seed'"),
        (b"{\n", b"", "no readable header"),
        (b"scenarios.py", b"other.py", "is for 'other.py:acks'"),
        (b"small", b"\xff", "not UTF-8"),
    ],
)
def test_damage_is_named_and_recording_again_mends_it(store, old, new, message):
    resave(store, lambda data: data.replace(old, new))
    for read in (store.read, store.trace_lines):
        with pytest.raises(UsageError, match=message):
            read(RECORD.name)
    store.write(RECORD, TRACE)
    assert store.read(RECORD.name) == RECORD


def test_a_newer_format_is_neither_read_nor_replaced(store):
    resave(store, lambda data: data.replace(b'"format": 1', b'"format": 4'))
    with pytest.raises(UsageError, match="newer mregtest"):
        store.read(RECORD.name)
    with pytest.raises(UsageError, match="newer mregtest"):
        store.write(RECORD, TRACE)


def test_a_failed_write_leaves_the_old_record(store):
    def interrupted():
        yield TRACE[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.write(dataclasses.replace(RECORD, seed=2), interrupted())
    with pytest.raises(MregtestError, match="does not match"):
        store.write(dataclasses.replace(RECORD, seed=2), TRACE[:1])
    assert store.read(RECORD.name) == RECORD
    assert len(list(store.path(RECORD.name).parent.iterdir())) == 1
