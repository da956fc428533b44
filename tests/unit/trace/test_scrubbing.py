"""Finding secrets in any spelling, and leaving everything else alone."""

import base64
import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mregtest.project.dotenv_files import dotenv_variables
from mregtest.trace.encoding import Encoder
from mregtest.trace.secrets.known import Secrets
from mregtest.trace.secrets.scrubbing import scrub_events
from mregtest.trace.secrets.variables import learn_variables

KEY, OTHER_KEY = "madeUp7Qx9+Vt8/Kd 5é&<\"='", "zAnother4Key/ü?+\\ 😀x"

ESCAPES = {
    "url": lambda text: quote(text, safe=""),
    "url in lower case": lambda text: re.sub("%..", lambda byte: byte[0].lower(), quote(text)),
    "url of every byte": lambda text: "".join(f"%{byte:02X}" for byte in text.encode()),
    "json": lambda text: json.dumps(text)[1:-1],
    "json of .NET": lambda text: json.dumps(text)[1:-1].replace("+", "\\u002B"),
    "json of Go": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("&", "\\u0026"),
    "json of PHP": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "html": html.escape,
    "html by number": lambda text: re.sub(r"[^\w%\\]", lambda sign: f"&#{ord(sign[0])};", text),
    "repr of bytes": lambda text: repr(text.encode())[2:-1],
}
ENCODINGS = {
    "plain": str.encode,
    "form": lambda text: quote_plus(text).encode(),
    "hex": lambda text: text.encode().hex().encode(),
    "hex in upper case": lambda text: text.encode().hex().upper().encode(),
    "base64": lambda text: base64.b64encode(text.encode()),
    "base64 after a user name": lambda text: base64.b64encode(f"ann:{text}".encode()),
    "base64 for a url": lambda text: base64.urlsafe_b64encode(f"a{text}".encode()).rstrip(b"="),
    "base64 in a url": lambda text: quote(base64.b64encode(text.encode()), safe="").encode(),
    "base64 of a url": lambda text: base64.b64encode(quote(text).encode()),
    "base64 in lines": lambda text: base64.encodebytes(f"{'x' * 50}{text}!".encode()),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with the high byte first": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
}


@given(st.lists(st.sampled_from(list(ESCAPES)), max_size=3))
def test_any_mix_of_escapes_is_found(escapes):
    for key in (KEY, OTHER_KEY):
        spelling = key
        for escape in escapes:
            spelling = ESCAPES[escape](spelling)
        assert Secrets([key]).scrub(f"a%20b \\n{spelling}; c") == "a%20b \\nREDACTED; c"


def event_under(key, payload):
    line = Encoder().event("value", payload)
    return scrub_events(line, Secrets([key]))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_events_under_two_secrets_agree(encoding):
    keys = ["madeUp7Qx9+Vt8/Kd 5é&<=!", "zAnother4Key/ü?+~~ x"]
    first, second = (event_under(key, [ENCODINGS[encoding](key), 1]) for key in keys)
    assert first == second
    assert json.loads(first)[1][1] == 1


def test_a_set_with_a_secret_has_one_order():
    first, second = (event_under(key, {key, "n"}) for key in (KEY, OTHER_KEY))
    assert first == second == b'["value",{"$set":["REDACTED","n"]}]\n'


def test_what_is_encoded_beside_a_secret_still_shows():
    scrubbed = Secrets([KEY]).scrub_bytes(base64.b64encode(f"ann:{KEY}:b,a".encode()))
    assert base64.b64decode(scrubbed) == b"ann:REDACTED:b,a"


@given(st.lists(st.text() | st.binary() | st.text("\\%&#;u0x25aF=+\n")))
def test_an_event_without_a_secret_keeps_every_byte(values):
    plain = Encoder().event("value", values)
    with_key = Encoder().event("value", [KEY, values])
    redacted = Encoder().event("value", ["REDACTED", values])
    assert scrub_events(plain + with_key, Secrets([KEY])) == plain + redacted


def under(variables):
    secrets = Secrets()
    learn_variables(secrets, variables.items())
    return secrets


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("PGPASSWORD", "%s", "hunter2!x"),
        ("AUTHORIZATION", "Bearer %s", "made-up-7d1f"),
        ("AWS_SECRET_ACCESS_KEY", "%s", "/madeUp7Qx9Lm2Zp4Vt8Rw1/Kd5Hs3Jn6Bc0madeU"),
        ("SECRET_KEY_BASE", "%s", "0a1b2c3d4e5f60718293"),
        ("DATABASE_URL", "postgres://ann:%s@localhost/shop", "made-up-7d1f"),
        ("STORAGE", "Server=here;Password=%s;Pooling=true", "made-up-7d1f"),
        ("CREDENTIALS", '{"type": "service", "client_secret": "%s"}', "made-up-7d1f"),
        ("CHAT_WEBHOOK_URL", "https://chat.invalid/hooks/%s", "madeUp7Qx9Lm2Zp4Vt8"),
        ("ANYTHING", "%s", "sk-madeup0123456789abcdefghij"),
    ],
)
def test_credentials_in_the_environment(name, value, secret):
    assert under({name: value % secret}).scrub(f"it is {secret}.") == "it is REDACTED."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("USE_PASSWORD", "true"),
        ("API_TOKEN", "1"),
        ("PASSWORD_MIN_LENGTH", "12"),
        ("DB_PASSWORD", "password"),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/shop"),
        ("APPLICATION_CREDENTIALS", "/home/ann/keys/service.json"),
        ("SECRET_MANAGER_REGION", "europe-west1-b"),
        ("CACHE_KEY", "0a1b2c3d4e5f60718293"),
    ],
)
def test_other_variables_stay(name, value):
    text = json.dumps({name: value})
    assert under({name: value}).scrub(text) == text


def test_a_short_password_goes_only_beside_its_name():
    line = Encoder().event("value", {"DB_PASSWORD": "apple", "fruit": "apple"})
    scrubbed = scrub_events(line, under({"DB_PASSWORD": "apple"}))
    assert json.loads(scrubbed)[1] == {"DB_PASSWORD": "REDACTED", "fruit": "apple"}


@given(st.text('"\\,:]n\né', min_size=1, max_size=9), st.text('"\\n\n', max_size=3))
def test_an_event_stays_valid_whatever_the_password_holds(signs, before):
    for password in (signs, f"n{signs}madeUp7{signs}"):
        payload = {"DB_PASSWORD": password, "rest": [before + password, "\n" + password[1:]]}
        scrubbed = scrub_events(Encoder().event("value", payload), under({"DB_PASSWORD": password}))
        assert list(json.loads(scrubbed)[1]) == ["DB_PASSWORD", "rest"]


def test_dotenv_and_its_siblings_are_read_as_python_dotenv_reads_them(tmp_path, capfd):
    (tmp_path / ".env").write_text('export A="x\\"# y"\r\nB = z # note\nno assignment\nC=\n')
    (tmp_path / ".env.local").write_text("B='it\\'s'\nD=w${A}\n")
    (tmp_path / ".env.example").write_text("E=your-key-here\n")
    (tmp_path / "tests/.env").mkdir(parents=True)
    found = dotenv_variables(str(tmp_path / "tests"))
    assert set(found) == {
        ("A", 'x"# y'),
        ("B", "z"),
        ("B", "it's"),
        ("D", "w${A}"),
        ("D", 'wx"# y'),
    }
    assert capfd.readouterr().err == ""
