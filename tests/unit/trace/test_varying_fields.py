"""What differs between runs of one world is left out, and no more."""

import pytest

from mregtest.trace.comparison.varying_fields import steady_part, varying_fields
from mregtest.trace.lines import event_line


def returned(value, function="f"):
    return event_line("return", {function: value})


def private(*fields):
    return returned({"$object": "A", **dict(fields)})


# Each case gives a trace from a number that varies, and from one that a mutant changes.
CASES = {
    "field": lambda chance, n: [returned({"id": chance, "size": n})],
    "items": lambda chance, n: [returned([{"id": chance > 1, "n": n}, {"id": chance > 2}])],
    "length": lambda chance, n: [returned({"ids": [0] * chance, "size": n})],
    "keys": lambda chance, n: [returned({"by_id": {f"a{chance}": 0}, "size": n})],
    "count": lambda chance, n: [*[returned(0, "poll")] * chance, returned(n)],
    "order": lambda chance, n: [returned(0, "g"), returned(n)][:: 1 if chance % 2 else -1],
    "name": lambda chance, n: [event_line("file", {f"{chance}.txt": ""}), returned(n)],
    "private": lambda chance, n: [private(*[("$$_a", chance), ("$$_b", n)][:: (-1) ** chance])],
}


@pytest.mark.parametrize("trace", CASES.values(), ids=CASES)
def test_chance_is_left_out_and_a_change_beside_it_shows(trace):
    varying = varying_fields([trace(1, 0), trace(2, 0)])
    assert steady_part(trace(3, 0), varying) == steady_part(trace(1, 0), varying)
    assert steady_part(trace(3, 1), varying) != steady_part(trace(1, 0), varying)
