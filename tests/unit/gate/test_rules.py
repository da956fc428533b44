"""The choice of a gate, what its lock stores, and how that file is read."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest.model.errors import UsageError
from mregtest.model.gate.checking import divergence_from_stored, stored_trace
from mregtest.model.gate.cover import Catch, choose
from mregtest.model.gate.lock import GateEntry, GateLock, StoredTrace
from mregtest.model.settings import Settings
from mregtest.model.world import World
from mregtest.project.gate_lock import lock_path, read_lock, write_lock
from support import REPOSITORY

SAMPLE = (REPOSITORY / "tests/samples/gate/gate-1.lock").read_bytes()


def catch(test, index=0, how="stored"):
    return Catch(test, World(1, index), how)


def test_a_comparison_beats_a_cheaper_hash_and_few_worlds_beat_cheap_tests():
    chosen = choose(
        {
            "a": {catch("cheap"), catch("dear", 3, "differs"), catch("cheap", 2, "differs")},
            "b": {catch("dear", 3, "differs")},
            "none": set(),
        },
        lambda one: 1 if one.scenario == "cheap" else 9,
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


def trace(count, changed=None):
    return [b'["return",{"f":%d}]\n' % (-1 if n == changed else n) for n in range(count)]


@pytest.mark.parametrize(
    ("count", "changed", "expected"),
    [(5, 3, "3"), (300, 7, "7"), (300, 8, "<another value, which the lock does not hold>")],
)
def test_the_stored_part_of_a_trace_shows_the_first_difference(count, changed, expected):
    stored = stored_trace("hash", trace(count), wanted=[7])
    found = divergence_from_stored(stored, trace(count, changed), run=0)
    assert (found.event, found.expected) == (changed, expected)
    assert divergence_from_stored(stored, trace(count), run=0) is None


def saved(tmp_path, content):
    project = Settings(root=tmp_path)
    project.replays_folder.mkdir(exist_ok=True)
    lock_path(project).write_bytes(content)
    return project


@settings(derandomize=True, database=None, max_examples=30, deadline=None)
@given(st.text())
def test_any_text_is_read_back(tmp_path_factory, text):
    project = Settings(root=tmp_path_factory.getbasetemp())
    entry = GateEntry(
        worlds=("1:0",), after=(text,), stored={"1:0": StoredTrace("a", "", {3: text})}
    )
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
    ("content", "words"),
    [
        (b"", "no format"),
        (SAMPLE[:-30], "cannot be read"),
        (b"<<<<<<< HEAD\n" + SAMPLE, "merge conflict"),
        (SAMPLE.replace(b"format = 1", b"format = 2"), "newer mregtest"),
        (SAMPLE.replace(b'["1:0"]', b'["first"]'), "no valid worlds"),
        (SAMPLE.replace(b'["1:0"]', b"3"), "Expected `array`"),
    ],
)
def test_a_damaged_lock_is_refused_with_its_cause(tmp_path, content, words):
    with pytest.raises(UsageError, match=words):
        read_lock(saved(tmp_path, content))
