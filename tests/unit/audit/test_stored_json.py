import json
from typing import NotRequired, TypedDict

import pytest

from mregtest.reports.reading import Malformed, parse


class Sample(TypedDict):
    format: int
    paths: dict[str, list[str]]
    score: NotRequired[float | None]


def test_unknown_fields_and_undecodable_file_names_are_kept():
    document = {"format": 1, "paths": {"\udcff.py": ["\udc80"]}, "score": 100, "later": [1]}
    assert parse(json.dumps(document), Sample, 1, "r.json") == document


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1', "not JSON"),
        ('{"format": 1}', "missing required field `paths`"),
        ('{"format": 1, "paths": {"a": [1]}}', r"Expected `str`, got `int` - at `\$.paths"),
        ('{"format": 1, "paths": {}, "score": true}', "got `bool`"),
        ('{"format": 1, "paths": {}, "score": NaN}', "NaN is out of range"),
        ('{"format": 1, "paths": {}, "score": 1e999}', "out of range"),
        ('{"format": 1, "paths": {}, "score": 1' + "0" * 400 + "}", "out of range"),
    ],
)
def test_an_error_names_the_file_the_cause_and_the_next_step(text, cause):
    with pytest.raises(Malformed, match=f"r.json is not as .*{cause}.*Restore it"):
        parse(text, Sample, 1, "r.json")
