"""Takes credentials out of requests and responses, and leaves every other byte as it is.

A value is first found by the name that it stands under. From then on it is a known secret, and
is removed wherever it is echoed.
"""

import json
import os
import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote, unquote_plus, urlsplit

from mregtest.runtime.cassettes.exchanges import (
    Answer,
    Exchange,
    Question,
    bytes_of,
    is_binary,
    text_of,
)
from mregtest.runtime.secrets.environment import ENVIRONMENT, learn_variables
from mregtest.runtime.secrets.known import JSON_STRING, REDACTED, Secrets
from mregtest.runtime.secrets.names import KEY_SHAPES, is_secret, looks_random, names_credential

Headers = Iterable[tuple[str, str]]

_NUMBER = r"-?\d[\d.eE+-]*"
_JSON_FIELD = re.compile(rf"({JSON_STRING})(?:(\s*:\s*)({JSON_STRING}|{_NUMBER}|(?=[\[{{])))?")
_JSON_VALUE = re.compile(rf"({JSON_STRING})(\s*:)?")
_FORM = re.compile(r"[^\s=&\"]+=[^\s&\"]*(?:&[^\s&\"]*)*\s*")
_FORM_FIELD = re.compile(r"([^=&]+)=([^&\s]*)")
_URL_PARAMETER = re.compile(r"((?:[?&#]|&amp;|\\u0026)([\w.%\[\]-]+)=)([^\s&#\"'<>\\]+)")
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"]*:)([^\s/@\"]+)(?=@)")
_PART = re.compile(r'(; name="([^"]+)"[^\r]*\r\n(?:[^\r]+\r\n)*\r\n)(.*?)(?=\r\n--)', re.DOTALL)
_ELEMENT = re.compile(r"(<([\w:.-]+)(?:\s[^<>]*)?>)([^<>]+)(?=</\2>)")
_EXPIRY = re.compile(r";\s*expires=[^;]*", re.IGNORECASE)
_SCHEMES = frozenset({"bearer", "basic", "token", "bot", "apikey", "api-key"})
_FEWEST_DIGITS = 3

# All that this process has seen. A client that logged in during one call may be used in the next.
SEEN = Secrets(ENVIRONMENT.values)


class Redactor:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def learn_environment(self) -> None:
        """This finds keys that travel under no name, such as one in the path of a URL."""
        learn_variables(self._secrets, os.environ.items())

    def question(self, question: Question, headers: Headers) -> Question:
        """A request's headers are neither matched nor stored, only searched for secrets."""
        for name, value in headers:
            self._header(name, value)
        parts = urlsplit(question.url)
        self._secrets.learn(unquote(parts.password or parts.username or ""))
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return Question(question.method, self._text(url), self._body(question.body))

    def answer(self, answer: Answer) -> Answer:
        headers = tuple((name, self._header(name, value)) for name, value in answer.headers)
        return replace(answer, headers=headers, body=self._body(answer.body))

    def _hide(self, value: str) -> str:
        scheme, _, credential = value.partition(" ")
        has_scheme = credential and scheme.lower() in _SCHEMES
        self._secrets.learn(credential.strip() if has_scheme else value)
        if scheme.lower() == "basic":
            with suppress(ValueError):
                user, _, password = b64decode(credential).decode().partition(":")
                self._secrets.learn(password or user)
        return REDACTED

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "cookie":
            return "; ".join(map(self._cookie, value.split(";")))
        if name.lower() == "set-cookie":
            pair, separator, attributes = value.partition(";")
            if not pair.partition("=")[2]:
                return value
            # Under a virtual clock, a date would expire the cookie in some worlds only.
            return self._cookie(pair) + _EXPIRY.sub("", separator + attributes)
        if name.lower().endswith("authorization") and "=" not in value.rstrip("="):
            self._secrets.learn(value.rpartition(" ")[2])
        return self._hide(value) if is_secret(name, value, in_body=False) else self._text(value)

    def _cookie(self, pair: str) -> str:
        name, _, value = pair.partition("=")
        bare = value.strip('" ')
        self._secrets.learn(unquote(bare))
        return f"{name}={self._hide(bare)}"

    def _text(self, text: str) -> str:
        """What can be recognised anywhere: credentials in URLs, and keys of a known shape."""
        text = _URL_PARAMETER.sub(lambda it: it[1] + self._encoded(it[2], it[3], False), text)
        text = _URL_PASSWORD.sub(lambda it: it[1] + self._hide(unquote(it[2])), text)
        return KEY_SHAPES.sub(lambda it: self._hide(it[0]), text)

    def _encoded(self, name: str, value: str, in_body: bool) -> str:
        if not is_secret(unquote_plus(name), unquote_plus(value), in_body=in_body):
            return value
        self._secrets.learn(value)
        return self._hide(unquote_plus(value))

    def _named(self, field: re.Match[str]) -> str:
        secret = is_secret(field[2], field[3].strip(), in_body=True)
        return field[1] + self._hide(field[3].strip()) if secret else field[0]

    def _body(self, body: str) -> str:
        if body.startswith("--"):
            body = _PART.sub(self._named, body)
        elif is_binary(body):
            return body
        elif _FORM.fullmatch(body):
            body = _FORM_FIELD.sub(lambda it: f"{it[1]}={self._encoded(it[1], it[2], True)}", body)
        elif body.lstrip().startswith("<"):
            body = _ELEMENT.sub(self._named, body)
        return self._text(self._json(body))

    def _json(self, text: str) -> str:
        """Works on the text, so it also serves JSON lines and server-sent events."""
        pieces, done = [], 0
        for field in _JSON_FIELD.finditer(text):
            if field[2] is None or field.end(2) < done:
                continue
            name, start = field[1][1:-1], field.end(2)
            old = field[3] or (_container_at(text, start) if names_credential(name) else "")
            pieces += [text[done:start], self._json_value(name, old)]
            done = start + len(old)
        return "".join([*pieces, text[done:]])

    def _json_value(self, name: str, literal: str) -> str:
        if literal.startswith(("[", "{")):
            # An object may only describe a credential, as a schema does.
            def member(string: re.Match[str]) -> str:
                value = _unquoted(string[1])
                secret = literal[0] == "[" or (looks_random(value) and " " not in value)
                return f'"{self._hide(value)}"' if secret and not string[2] else string[0]

            return _JSON_VALUE.sub(member, self._json(literal))
        if not literal.startswith('"'):
            if len(literal) < _FEWEST_DIGITS or not names_credential(name):
                return literal
            self._secrets.learn(literal)
            return "0"
        value = _unquoted(literal)
        if is_secret(name, value, in_body=True):
            return f'"{self._hide(value)}"'
        if value.startswith(("{", "[")) and (inner := self._json(value)) != value:
            return json.dumps(inner)
        return literal


def _unquoted(literal: str) -> str:
    try:
        return str(json.loads(literal, strict=False))
    except ValueError:
        return literal[1:-1]


def _container_at(text: str, start: int) -> str:
    try:
        return text[start : json.JSONDecoder().raw_decode(text, start)[1]]
    except (ValueError, RecursionError):
        return ""


def scrubbed_question(question: Question, secrets: Secrets) -> Question:
    body = text_of(secrets.scrub_bytes(bytes_of(question.body)))
    return Question(question.method, secrets.scrub(question.url), body)


def scrubbed(exchange: Exchange, secrets: Secrets) -> Exchange:
    """Without any echo of a known secret."""
    answer = exchange.answer
    body = text_of(secrets.scrub_bytes(bytes_of(answer.body)))
    return Exchange(
        scrubbed_question(exchange.question, secrets),
        Answer(
            answer.status,
            secrets.scrub(answer.reason),
            tuple((name, secrets.scrub(value)) for name, value in answer.headers),
            body if is_binary(body) else _without_split_secrets(body, secrets),
        ),
    )


def _without_split_secrets(body: str, secrets: Secrets) -> str:
    """A streamed answer may spell a secret out over many events, in fields of one name."""
    body = bytes_of(body).decode("latin-1")  # One character for each byte, as edits count them.
    spans = defaultdict(list)
    for field in _JSON_FIELD.finditer(body):
        if field[3] and field[3].startswith('"'):
            spans[field[1]].append(range(field.start(3) + 1, field.end(3) - 1))
    edits: dict[int, str] = {}
    for pieces in spans.values():
        joined = "".join(body[piece.start : piece.stop] for piece in pieces).encode("latin-1")
        if secrets.found_in(joined):
            places = [at for piece in pieces for at in piece]
            for start, end, replacement in secrets.edits(joined):
                edits |= dict.fromkeys(places[start:end], "")
                edits[places[start]] = replacement.decode("latin-1")
    if edits:
        body = "".join(edits.get(at, character) for at, character in enumerate(body))
    return text_of(body.encode("latin-1"))
