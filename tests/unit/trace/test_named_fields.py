"""Redaction by the name of a field and by the form of a token, in what is shown or recorded."""

import gzip
import json
from dataclasses import make_dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.encoding import Encoder, LenientEncoder
from mregtest.trace.secrets.known import Secrets
from mregtest.trace.secrets.redaction import redacted_event, redacted_text

TOKEN = "ghp_" + "madeUp1" * 5


def event(payload):
    return LenientEncoder().event("return", payload)


@pytest.mark.parametrize(
    "name",
    [
        *("db_password", "apiKey", "APIKey", "PAYMENTS_API_KEY", "client-secret", "passwd"),
        *("SECRET_KEY", "SECRET_KEY_BASE", "X-Api-Key", "_password", "password2", "DB_PASS"),
        *("accessToken", "github_token", "Authorization", "private_key", "dbPwd", "passphrase"),
    ],
)
def test_ordinary_spellings_of_a_secret_name(name):
    assert json.loads(redacted_event(event({name: "hunter"})))[1] == {name: "REDACTED"}
    for text in (f"{name}=hunter", f'{{"{name}": "hunter"}}', repr({name: b"hunter"})):
        assert redacted_text(text) == text.replace("hunter", "REDACTED")


@pytest.mark.parametrize(
    "payload",
    [
        {"token": "IDENTIFIER", "tokens": ["a", "+"], "Lexer.token": "snake_case_name_1"},
        {"key": "madeUp7Qx9Lm2Zp4Vt8", "sort_key": "name", "row_key": "0a1b2c3d4e5f60718293"},
        {"next_page_token": "madeUp7Qx9Lm2Zp4Vt8", "max_tokens": 4096, "first_pass": "inline"},
        {"check_password": True, "password": None, "secret": "", "password_min_length": 8},
        {"PWD": "/home/ann", "fields": ["password", "first_name"]},
        "wrong password: try again. password=None, password == other, tests/secret::test_a",
    ],
)
def test_harmless_values_keep_every_byte(payload):
    assert redacted_event(event(payload)) == event(payload)


@pytest.mark.parametrize(
    "payload",
    [
        make_dataclass("Settings", ["password"])("madeUp1"),
        {"credentials": {"prod": ["madeUp1"]}},
        {1: 2, b"password": b"\xffmadeUp1"},
        {"password": "madeUp1\udc80"},
        {"token": "madeUp1Qx9Lm2Zp4Vt8", "stripe_key": "madeUp1Qx9Lm2Zp4Vt8"},
        {TOKEN: [f"line\n{TOKEN}"]},
        [("Authorization", "Bearer madeUp1")],
        ["login", "--password", "madeUp1"],
        "postgres://ann:madeUp1@localhost/shop?a=1&api_key=madeUp1&b=2",
        "db:\n  password: madeUp1\nAuthorization: Basic madeUp1",
        json.dumps({"body": json.dumps({"password": "x madeUp1"})}),
        'password = "a\\"madeUp1"',
        "-----BEGIN RSA PRIVATE KEY-----\nmadeUp1\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_goes_wherever_it_stands(payload):
    line = redacted_event(event(payload))
    assert b"REDACTED" in line
    assert b"madeUp1" not in line


_TEXTS = st.lists(st.sampled_from(["password", "=", '"', "\\", "'", ":", "\n", "é", TOKEN])).map(
    "".join
)


@given(
    st.recursive(_TEXTS | st.binary(), lambda part: st.lists(part) | st.dictionaries(_TEXTS, part))
)
def test_a_redacted_event_is_one_line_of_json(payload):
    (line,) = redacted_event(Encoder().event("value", payload)).splitlines()
    assert json.loads(line)[0] == "value"


def difference(old, new):
    found = first_divergence([event(old)], [event(new)], run=0)
    return found.field, found.expected, found.actual


def test_a_difference_in_a_secret_is_found_and_not_shown():
    found = difference({"db": {"password": "one"}}, {"db": {"password": "two"}})
    assert found == ("return.db.password", "REDACTED", "REDACTED (another value)")


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {"password": "madeUp1"} if n else None,
        lambda n: f"{'x' * 70} password={'madeUp1' * 9} {n}",
        lambda n: {TOKEN: n},
        lambda n: gzip.compress(b"password=madeUp1 %d" % n, mtime=0),
        lambda n: gzip.compress(b"password=madeUp1%d" % n, mtime=0),
    ],
)
def test_a_secret_beside_a_difference_is_not_shown(make):
    shown = difference(make(0), make(1))
    assert shown[1] != shown[2]
    assert "Up1" not in repr(shown)


def test_the_deepest_value_of_a_trace_can_be_compared():
    old, new = 1, 2
    for _ in range(199):
        old, new = (old,), (new,)
    assert difference(old, new)[1:] == ("1", "2")


def test_a_report_loses_its_tokens_and_keeps_its_test_ids_apart():
    names = Secrets().scrub_document([f"test[{TOKEN}]", f"test[\n{TOKEN}2]", f"test[{TOKEN}2]"])
    assert len(set(names)) == 3
    assert "madeUp1" not in repr(names)
