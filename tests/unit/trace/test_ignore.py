import copy
import dataclasses
import json

import pytest

from mregtest.trace.encoding import Encoder

PAYLOAD = {"id": 1, "items": [{"id": 2}, {"id": 3, "job_id": 4}], "a.b": 5, "by": {7: 6}}


@pytest.mark.parametrize(
    ("pattern", "hidden"),
    [
        ("ack.id", "1"),
        ("id", "1"),
        ("**.id", "123"),
        ("ack.items[1].id", "3"),
        ("items[*].id", "23"),
        ("items.*.id", "23"),
        ("items[0]", "2"),
        ("ack.**.*_id", "4"),
        ('ack["a.b"]', "5"),
        ("['a.b']", "5"),
        ("by[7]", "6"),
        ("ack", "123456"),
        ("nack.id", ""),
        ("items.id", ""),
        ("ack[*]", ""),
    ],
)
def test_a_pattern_hides_just_what_it_names(pattern, hidden):
    before = copy.deepcopy(PAYLOAD)
    encoder = Encoder(ignore=[pattern])
    line = encoder.event("ack", PAYLOAD).decode()
    assert "".join(digit for digit in "123456" if digit not in line) == hidden
    assert encoder.unmatched() == (() if hidden else (pattern,))
    assert before == PAYLOAD


def test_an_ignored_field_may_be_unencodable_or_in_a_set():
    Job = dataclasses.make_dataclass("Job", ["name", "handle"], frozen=True)
    line = Encoder(ignore=["**.handle"]).event("result", {Job("a", object())})
    assert json.loads(line)[1] == {"$set": [{"$dataclass": "Job", "name": "a"}]}


def test_an_event_name_may_hold_dots():
    encoder = Encoder(ignore=["http.get.took"])
    assert encoder.event("http.get", {"took": 1}) == b'["http.get",{}]\n'


def test_matches_add_up_over_events():
    encoder = Encoder(ignore=["a", "b", "typo"])
    encoder.event("one", {"a": 1})
    encoder.event("two", {"b": 1})
    assert encoder.unmatched() == ("typo",)


@pytest.mark.parametrize(
    "pattern", ["", "**", "*.*", ".a", "a.", "a..b", "a[", "a[x]", "a[0]b", "a**", 'a["\\x"]']
)
def test_a_malformed_pattern_is_refused(pattern):
    with pytest.raises(ValueError, match="ignore pattern"):
        Encoder(ignore=[pattern])
