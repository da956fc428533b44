"""The choice of a gate, what its lock stores, and how that file is read."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest._errors import UsageError
from mregtest.gate.cover import Catch, choose
from mregtest.gate.lock import GateEntry, GateLock, StoredTrace
from mregtest.gate.lock_file import lock_path, read_lock, write_lock
from mregtest.project.settings import Settings
from mregtest.worlds.world import World
from support import REPOSITORY

FORMAT_ONE, FORMAT_TWO, FORMAT_THREE, SAMPLE = (
    (REPOSITORY / f"tests/samples/gate/gate-{version}.lock").read_bytes() for version in range(1, 5)
)


def catch(test, index=0, how="public"):
    return Catch(test, World(1, index), how)


def test_a_comparison_beats_a_cheaper_pin_and_few_worlds_beat_cheap_tests():
    chosen = choose(
        {
            "a": {catch("cheap"), catch("dear", 3, "differs"), catch("cheap", 2, "differs")},
            "b": {catch("dear", 3, "differs")},
            "none": set(),
        },
        lambda one: 1 if one == "cheap" else 9,
    )
    assert chosen == dict.fromkeys("ab", catch("dear", 3, "differs"))


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(st.lists(st.sets(st.sampled_from("abcdef"), min_size=1), min_size=1, max_size=7))
def test_every_mutant_is_covered_and_no_entry_is_needless(tests_by_mutant):
    catches = {str(n): set(map(catch, tests)) for n, tests in enumerate(tests_by_mutant)}
    chosen = choose(catches, lambda one: 1)
    assert all(chosen[mutant] in own for mutant, own in catches.items())
    entries = set(chosen.values())
    for fewer in combinations(entries, len(entries) - 1):
        assert any(own.isdisjoint(fewer) for own in catches.values())


def saved(tmp_path, content):
    project = Settings(root=tmp_path)
    project.replays_folder.mkdir(exist_ok=True)
    lock_path(project).write_bytes(content)
    return project


@settings(derandomize=True, database=None, max_examples=30, deadline=None)
@given(st.text())
def test_any_text_is_read_back(tmp_path_factory, text):
    project = Settings(root=tmp_path_factory.getbasetemp())
    fields = {"3 a": text, "4 a": 1, "4 b": True, "4 c": 1e-7}
    stored = StoredTrace(salt=text, hash="a", fields=fields)
    entry = GateEntry(worlds=("1:0",), after=(text,), stored={"1:0": stored})
    lock = GateLock(packages=(text,), entries={text: entry})
    write_lock(project, lock)
    assert read_lock(project) == lock


@pytest.mark.parametrize(
    "content",
    [SAMPLE.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + SAMPLE, SAMPLE.decode().encode("utf-16")],
)
def test_the_sample_is_read_however_it_was_saved(tmp_path, content):
    project = saved(tmp_path, content)
    write_lock(project, read_lock(project))
    assert lock_path(project).read_bytes() == SAMPLE


@pytest.mark.parametrize(
    ("content", "trace_format"), [(FORMAT_ONE, 2), (FORMAT_TWO, 2), (FORMAT_THREE, 3)], ids="123"
)
def test_an_earlier_lock_opens_whole_and_is_written_back_so(tmp_path, content, trace_format):
    project = saved(tmp_path, content)
    lock = read_lock(project)
    hours = lock.entries["test_shop.py::test_hours"]
    assert (len(lock.mutant_ids), hours.trace_format) == (5, trace_format)
    assert hours.stored["1:0"].hash == "#1da195192c15f748f587a09757dfc518"
    assert hours.stored["1:0"].fields["0 return.hours"] == 40
    write_lock(project, lock)
    assert read_lock(project) == lock


def test_a_long_trace_of_format_one_keeps_the_events_that_it_held(tmp_path):
    content = FORMAT_ONE.replace(b'marks = ""', b'marks = "0a1b"').replace(
        b"events.0", b"events.70"
    )
    stored = read_lock(saved(tmp_path, content)).entries["test_shop.py::test_hours"].stored["1:0"]
    assert (stored.fields["70 return.hours"], stored.has_all_fields) == (40, False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no format"),
        (SAMPLE[:-10], "cannot be read"),
        (b"<<<<<<< HEAD\n" + SAMPLE, "merge conflict"),
        (SAMPLE.replace(b"\nformat = 4", b"\nformat = 5"), "newer mregtest"),
        (SAMPLE.replace(b'["1:0"]', b'["first"]'), "no valid worlds"),
        (SAMPLE.replace(b'["1:0"]', b"3"), "Expected `array`"),
        (SAMPLE.replace(b'"return.', b'"return '), "no valid path"),
        (SAMPLE.replace(b'lines = "', b'lines = "x'), "no valid `lines`"),
        (FORMAT_THREE.replace(b'"0 return', b'"return'), "no valid path"),
        (FORMAT_ONE.replace(b"events.0", b"events.first"), "cannot be read"),
        (FORMAT_ONE.replace(b'"return",{"hours":40}', b'"a",{"$dict":3}'), "cannot be read"),
        (b"format = 1\npackages = []\nentries = 3", "Expected `object`"),
    ],
)
def test_a_damaged_lock_is_refused_with_its_cause(tmp_path, content, words):
    with pytest.raises(UsageError, match=words):
        read_lock(saved(tmp_path, content))
