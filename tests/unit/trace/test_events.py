"""How a test's events are folded, sorted and reduced, with no process."""

import pytest

from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.comparison.open_orders import open_groups
from mregtest.trace.encoding import LenientEncoder
from mregtest.trace.encoding.digests import Digests
from mregtest.trace.encoding.lenient import SharedState
from mregtest.trace.recording.changed_parts import UNCHANGED, changed_parts
from mregtest.trace.recording.test_trace import WHOLE_EVENTS, TestTrace


def lines_of(values, *, ordered=True, folder="", **options):
    lines, encoder = [], LenientEncoder()
    encoder.shared = SharedState(Digests(folder=str(folder)))
    trace = TestTrace(lines.append, encoder, lambda line: line, **options)
    for value in values:
        trace.add_call("return", "f", value, ordered=ordered)
    trace.finish()
    return lines


@pytest.mark.parametrize("ordered", [True, False])
def test_a_change_among_many_events_is_seen_and_then_found(tmp_path, ordered):
    values = list(range(10_000, 25_000))
    old, new = (lines_of([*values, n], ordered=ordered, folder=tmp_path) for n in (99_998, 99_999))
    assert len(old) < WHOLE_EVENTS + 20
    assert old == lines_of([*values, 99_998], ordered=ordered)
    found = first_divergence(old, new, run=1, contents=lambda name: (tmp_path / name).read_bytes())
    assert (found.event, found.actual) == (15_000, "99999")


@pytest.mark.parametrize("count", [3, 15_000])
def test_the_order_of_other_threads_events_does_not_count(count):
    values = list(range(count))
    assert lines_of(values, ordered=False) == lines_of(values[::-1], ordered=False) != []
    assert lines_of(values, ordered=False, open_orders=[b'["thread.return",{"f"']) == []


def test_only_what_the_schedule_alone_moves_is_an_open_order():
    plain = {b"steady": "a", b"balance": "a", b"tags": "a", b"port": "a"}
    other = {b"steady": "a", b"balance": "b", b"tags": "b", b"port": "b"}
    found = open_groups(
        [plain, other],
        plain_twice=[plain, {**plain, b"port": "c"}],
        plain_schedule=[{**other, b"balance": "a"}],
    )
    assert found == {b"balance", b"port"}


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ([1, {"a": 2}], [1, {"a": 2}], UNCHANGED),
        ([1], [True], [True]),
        ([2, 1], [1, 2], [1, 2]),
        (["noise"], ["noise", 1], {"$added": [1]}),
        ({"id": "noise", "a": 1}, {"id": "noise", "a": 2, "b": 3}, {"a": 2, "b": 3}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"b": 2, "a": 1}),
        (
            {"$object": "A", "id": 0, "a": 1},
            {"$object": "A", "id": 0, "a": 2},
            {"$object": "A", "a": 2},
        ),
    ],
)
def test_only_the_changed_parts_of_an_argument_count(old, new, parts):
    assert repr(changed_parts(old, new)) == repr(parts)
