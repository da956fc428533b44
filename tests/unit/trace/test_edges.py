"""Orders and bounds that only unusual values show."""

import dataclasses
import json
import string
import sys

import pytest

from mregtest.trace.encoding import Encoder, LenientEncoder, plain


def lenient(value):
    return json.loads(LenientEncoder().event("value", value))[1]


def test_unmatched_patterns_keep_their_order():
    patterns = tuple(f"field{n}" for n in range(8))
    assert Encoder(ignore=patterns).unmatched() == patterns


def test_both_paths_of_an_os_error_keep_their_order():
    text = json.dumps(plain(OSError(2, "gone", "from", None, "to")))
    assert text.index('"from"') < text.index('"to"')


def test_fields_that_fall_back_on_their_defaults_keep_their_order():
    fields = [(name, int, dataclasses.field(default=0, init=False)) for name in "fedcba"]
    row = dataclasses.make_dataclass("Row", fields, init=False)()
    assert [key for key in plain(row) if not key.startswith("$")] == list("fedcba")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="t-strings need Python 3.14")
def test_a_t_string_holds_its_text_and_its_values():
    template = eval('t"at {moment!r:>5}."', {"moment": 1.5})
    field = {"$object": "Interpolation", "value": 1.5, "conversion": "r", "format_spec": ">5"}
    expected = {"$object": "Template", "$value": ["at ", field, "."]}
    assert lenient(template) == plain(template) == expected


def test_the_older_template_class_is_not_taken_for_a_t_string():
    assert lenient(string.Template("$who"))["template"] == "$who"
