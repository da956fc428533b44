"""Stored cassettes, and how requests match them."""

import shutil

import pytest

from mregtest._errors import UsageError
from mregtest.cassettes.exchanges import Exchange, HttpRequest, HttpResponse
from mregtest.cassettes.playback import Playback
from mregtest.cassettes.store import CassetteStore, cassette_content, check_name, parse_cassette
from support import REPOSITORY

SAMPLES = REPOSITORY / "tests/samples/cassettes"


def test_the_sample_opens_and_is_written_back_unchanged():
    store = CassetteStore(SAMPLES)
    content = store.intact("sample", "")
    recorded = parse_cassette(content, store.path("sample"))
    assert [exchange.response.body for exchange in recorded["talk"]] == ["one\ntwo", "\udcff\0"]
    assert cassette_content(recorded) == content


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("cassettes 1", "cassettes 2", "newer mregtest"), ("  sample", "", "damaged at line 2")],
)
def test_an_unusable_lock_says_why(tmp_path, old, new, message):
    store = CassetteStore(shutil.copytree(SAMPLES, tmp_path / "replays"))
    store.lock.write_text(store.lock.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        store.listed()


@pytest.mark.parametrize(
    ("content", "message"), [(b'{"format": 2}', "newer mregtest"), (b"[]", "not a cassette")]
)
def test_an_unusable_cassette_says_why(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        parse_cassette(content, tmp_path)


@pytest.mark.parametrize("name", ["", "../up", "/root", "a/../b", "a b"])
def test_a_name_stays_inside_the_folder(name):
    with pytest.raises(UsageError, match="cannot name a cassette"):
        check_name(name)


RECORDED = HttpRequest("POST", "/say", '{"n": 1, "prompt": "use REDACTED now"}')
RESPONSE = HttpResponse(200, "OK", (), "")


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
    response = Playback([Exchange(RECORDED, RESPONSE)]).next_response(
        HttpRequest(method, url, body)
    )
    assert (response is RESPONSE) == matches


def test_an_answer_is_given_once():
    playback = Playback([Exchange(RECORDED, RESPONSE)])
    assert [playback.next_response(RECORDED), playback.next_response(RECORDED)] == [RESPONSE, None]
    assert playback.explain(RECORDED) == ["It was recorded once, and is now sent more often."]


def test_a_miss_hides_what_stands_in_the_place_of_a_secret():
    sent = HttpRequest("POST", "/say", '{"n": 2, "prompt": "use q8Zr41xT now"}')
    lines = Playback([Exchange(RECORDED, RESPONSE)]).explain(sent)
    assert lines[1:] == ["  - body.n = 1", "  + body.n = 2"]
