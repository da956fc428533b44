import pytest

from mregtest.reports.schema import with_remarks


@pytest.mark.parametrize(
    ("reason", "sentences", "expected"),
    [
        (None, (), None),
        ("KeyError: 3", (), "KeyError: 3"),
        (None, ("One.", "Two."), "One. Two."),
        ("it varies.", ("One.",), "it varies. One."),
        ("KeyError: 3", ("One.",), "KeyError: 3. One."),
    ],
)
def test_remarks_follow_the_reason_as_sentences_of_their_own(reason, sentences, expected):
    scenario = {"name": "acks", "reason": reason}
    assert with_remarks(scenario, *sentences) == {"name": "acks", "reason": expected}
    assert scenario["reason"] == reason
