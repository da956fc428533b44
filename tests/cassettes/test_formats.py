"""Stored cassettes, and how requests match them."""

import shutil

import pytest

from mregtest.model.errors import UsageError
from mregtest.runtime.cassettes.exchanges import Answer, Exchange, Question
from mregtest.runtime.cassettes.playback import Playback
from mregtest.runtime.cassettes.store import CassetteStore, cassette_content, check_name, takes_in
from support import REPOSITORY

SAMPLES = REPOSITORY / "tests/samples/cassettes"


def test_the_sample_opens_and_is_written_back_unchanged():
    shelf = CassetteStore(SAMPLES)
    content = shelf.intact("sample", "")
    takes = takes_in(content, shelf.path("sample"))
    assert [it.answer.body for it in takes["talk"]] == ["one\ntwo", "\udcff\0"]
    assert cassette_content(takes) == content


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("cassettes 1", "cassettes 2", "newer mregtest"), ("  sample", "", "damaged at line 2")],
)
def test_an_unusable_lock_says_why(tmp_path, old, new, message):
    shelf = CassetteStore(shutil.copytree(SAMPLES, tmp_path / "replays"))
    shelf.lock.write_text(shelf.lock.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        shelf.listed()


@pytest.mark.parametrize(
    ("content", "message"), [(b'{"format": 2}', "newer mregtest"), (b"[]", "not a cassette")]
)
def test_an_unusable_cassette_says_why(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        takes_in(content, tmp_path)


@pytest.mark.parametrize("name", ["", "../up", "/root", "a/../b", "a b"])
def test_a_name_stays_inside_the_folder(name):
    with pytest.raises(UsageError, match="cannot name a cassette"):
        check_name(name)


RECORDED = Question("POST", "/say", '{"n": 1, "prompt": "use REDACTED now"}')
ANSWER = Answer(200, "OK", (), "")


@pytest.mark.parametrize(
    ("method", "url", "body", "matches"),
    [
        ("POST", "/say", '{"prompt":"use REDACTED now","n":1}', True),
        ("POST", "/say", '{"n": 1, "prompt": "use test now"}', True),
        ("POST", "/say", '{"n": 1, "prompt": "use test right now"}', False),
        ("POST", "/say", '{"n": 1.0, "prompt": "use REDACTED now"}', False),
        ("POST", "/say?n=1", RECORDED.body, False),
        ("PUT", "/say", RECORDED.body, False),
    ],
)
def test_requests_match_on_method_url_and_body(method, url, body, matches):
    answer = Playback([Exchange(RECORDED, ANSWER)]).answer(Question(method, url, body))
    assert (answer is ANSWER) == matches


def test_an_answer_is_given_once():
    playback = Playback([Exchange(RECORDED, ANSWER)])
    assert [playback.answer(RECORDED), playback.answer(RECORDED)] == [ANSWER, None]
    assert playback.explain(RECORDED) == ["It was recorded once, and is now sent more often."]


def test_a_miss_hides_what_stands_in_the_place_of_a_secret():
    sent = Question("POST", "/say", '{"n": 2, "prompt": "use q8Zr41xT now"}')
    lines = Playback([Exchange(RECORDED, ANSWER)]).explain(sent)
    assert lines[1:] == ["  - body.n = 1", "  + body.n = 2"]
