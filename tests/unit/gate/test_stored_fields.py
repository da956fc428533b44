"""What the lock holds of a trace, and the differences that it can still show."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from mregtest.model.gate.stored_fields import (
    divergence_from_stored,
    fields_in,
    first_changed_field,
    has_hash,
    salt_for,
    stored_trace,
)

from mregtest.runtime.encoding import LenientEncoder

DIGEST_ONLY = "<another value, of which the lock holds only a digest>"


@dataclass
class Order:
    total: float
    _note: str = "a"


def fields(*values, name="return", kind="test"):
    lines = (LenientEncoder().event(name, {"run": value}) for value in values)
    return list(fields_in(enumerate(lines), kind))


def test_numbers_and_booleans_stay_under_names_from_the_code():
    stored = stored_trace("hash", fields([Order(1.5), True]), "salt")
    assert list(stored.fields) == ["0 return.run[0].total", "0 return.run[0]._2", "0 return.run[1]"]
    assert [value for value in stored.fields.values() if type(value) is not str] == [1.5, True]


@pytest.mark.parametrize(
    "trace",
    [
        fields("hunter"),
        fields(b"hunter"),
        fields({"hunter": 1}),
        fields({("hunter", 1): 1}),
        fields({"hunter"}),
        fields(ValueError("hunter")),
        fields(SimpleNamespace(hunter2=1)),
        fields({"password": 271828}),
        fields({271828: 1}),
        fields(1, name="hunter"),
        list(fields_in([(0, b'["return",{"hunter":1}]')], "function")),
    ],
)
def test_no_text_key_or_name_from_data_is_stored(trace):
    stored = repr(stored_trace("hash", trace, "salt"))
    assert "hunter" not in stored
    assert "271828" not in stored


def test_one_text_has_another_digest_in_each_place_and_each_entry():
    first, second = (
        stored_trace("abc", fields(["x", "x"]), salt_for(name, "1:0")) for name in "ab"
    )
    assert len({*first.fields.values(), *second.fields.values(), first.hash, second.hash}) == 6
    assert has_hash(first, "abc")
    assert not has_hash(first, "abd")


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ({"n": 1}, {"n": 2}, ("return.run.n", "1", "2")),
        (1, True, ("return.run", "1", "True")),
        (["a", "b"], ["a", "c"], ("return.run[1]", DIGEST_ONLY, "'c'")),
        ([1], [1, 2], ("return.run[1]", "<missing>", "2")),
        ([1, 2], [1], ("return.run[1]", "2", "<missing>")),
        ({"a": 1}, {"b": 1}, ("return.run.b", "<missing>", "1")),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, ("return.run.b", "<another key in this place>", "2")),
        ({"passwd": "a"}, {"passwd": "b"}, ("return.run.passwd", DIGEST_ONLY, "'REDACTED'")),
    ],
)
def test_a_difference_names_its_field_and_the_present_value(old, new, shown):
    stored = stored_trace("hash", fields(old), "salt")
    found = divergence_from_stored(stored, fields(new), run=0)
    assert (found.field, found.expected, found.actual) == shown
    assert divergence_from_stored(stored, fields(old), run=0) is None


@pytest.mark.parametrize(("changed", "is_shown"), [(3, True), (200, True), (201, False)])
def test_a_long_trace_keeps_its_first_fields_and_those_that_a_mutant_changes(changed, is_shown):
    def trace(changed=None):
        return fields(*(-1 if n == changed else n for n in range(300)))

    stored = stored_trace("hash", trace(), "salt", [first_changed_field(trace(), trace(200))])
    found = divergence_from_stored(stored, trace(changed), run=0)
    assert (found and (found.event, found.expected)) == (
        (changed, str(changed)) if is_shown else None
    )
