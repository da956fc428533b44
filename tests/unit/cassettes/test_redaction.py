"""Redaction removes the credentials from a body, and changes nothing else."""

import json

import pytest

from mregtest.cassettes.exchanges import Exchange, HttpRequest, HttpResponse
from mregtest.cassettes.http_redaction import Redactor, scrubbed
from mregtest.trace.secrets.known import Secrets


def redacted(body):
    secrets = Secrets()
    response = Redactor(secrets).response(HttpResponse(200, "OK", (), body))
    return scrubbed(Exchange(HttpRequest("GET", "/", ""), response), secrets).response.body


@pytest.mark.parametrize(
    "template",
    [
        '{ "clientSecret" :"%s", "echo": "it was %s." }',
        '{"token": "%s"}',
        '{"api_keys": ["%s"]}',
        '{"credentials": {"type": "key", "value": "%s"}}',
        '{"arguments": "{\\"password\\": \\"%s\\"}"}',
        'event: a\ndata: {"refresh_token": "%s"}\n\n',
        "user=ann&password=%s&next=home",
        "<r><SessionToken>%s</SessionToken></r>",
        '--b\r\nContent-Disposition: form-data; name="secret"\r\n\r\n%s\r\n--b--',
        "see /file?page=2&X-Amz-Signature=%s",
        "postgres://ann:%s@localhost/db",
    ],
)
def test_only_the_credential_changes(template):
    assert redacted(template.replace("%s", "q8Zr41xT")) == template.replace("%s", "REDACTED")


@pytest.mark.parametrize(
    "body",
    [
        '{"max_tokens": 100, "token": " Determinism", "next_page_token": "a81b22c9", "pass": 120}',
        '{"key": "user:1234", "idempotency_key": "9f2c71aa"}',
        '{"properties": {"password": {"type": "string", "description": "At least 8 letters"}}}',
        '{"content": "def f():\\n    password = read()\\n    token = next(it)"}',
    ],
)
def test_innocent_fields_stay(body):
    assert redacted(body) == body


def test_a_numeric_secret_leaves_valid_json():
    body = redacted('{"otp": 492817, "echo": 492817, "text": "492817"}')
    assert json.loads(body) == {"otp": 0, "echo": 111111, "text": "111111"}
