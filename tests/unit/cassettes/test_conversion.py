"""Converting vcrpy's requests and responses, and describing how two bodies differ."""

import gzip
from types import SimpleNamespace

import pytest

from mregtest._errors import UsageError
from mregtest.cassettes.differences import body_lines, difference
from mregtest.cassettes.exchanges import HttpRequest, HttpResponse
from mregtest.cassettes.wire import request_from_vcr, response_for_vcr, response_from_vcr


def encoded_response(coding, body):
    headers = {"Content-Encoding": [coding], "Content-Length": [str(len(body))]}
    return {"status": {"code": 200, "message": "OK"}, "headers": headers, "body": {"string": body}}


def test_what_a_client_chooses_freely_is_made_uniform():
    sent = SimpleNamespace(
        method="post",
        uri="https://service.invalid:443?b=2&a=3&a=1#top",
        headers={"Content-Type": "multipart/form-data; boundary=x7f"},
        body=[b"--x7f\r\n", "text"],
    )
    expected = HttpRequest("POST", "https://service.invalid/?a=3&a=1&b=2", "--boundary\r\ntext")
    assert request_from_vcr(sent) == expected


def test_a_compressed_response_is_played_plain_with_its_true_length():
    played = response_for_vcr(response_from_vcr(encoded_response("gzip", gzip.compress(b"owls"))))
    assert played["body"] == {"string": b"owls"}
    assert played["headers"] == {"Content-Length": ["4"]}


def test_the_response_to_head_keeps_its_length():
    played = response_for_vcr(HttpResponse(200, "OK", (("Content-Length", "90"),), ""))
    assert played["headers"] == {"Content-Length": ["90"]}


def test_a_body_that_cannot_be_searched_for_secrets_is_refused():
    with pytest.raises(UsageError, match="encoded as 'lzma'"):
        response_from_vcr(encoded_response("lzma", b"\xfd\0"))


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("", []),
        ("{}", ["body = {}"]),
        ('{"b": [1], "a": "x\\ny"}', ["body.a | x", "body.a | y", "body.b[0] = 1"]),
        ('data: {"n": 1}\ndone', ["body.n = 1", "body | done"]),
    ],
)
def test_a_body_has_a_line_for_each_field(body, lines):
    assert body_lines(body) == lines


def test_a_long_difference_is_cut():
    lines = difference([], [str(number) for number in range(30)])
    assert lines[-2:] == ["+ 23", "and 6 more lines"]


def test_a_long_line_shows_where_it_differs():
    removed, added = difference(["x" * 500 + "old"], ["x" * 500 + "new"])
    assert (removed[-4:], added[-4:]) == ("xold", "xnew")
    assert len(added) < 100
