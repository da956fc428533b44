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

from mregtest.cassettes.exchanges import (
    Exchange,
    HttpRequest,
    HttpResponse,
    bytes_of,
    is_binary,
    text_of,
)
from mregtest.trace.secrets.known import JSON_STRING, Secrets
from mregtest.trace.secrets.secret_names import (
    KEY_SHAPES,
    REDACTED,
    is_secret,
    looks_random,
    names_credential,
)
from mregtest.trace.secrets.variables import ENVIRONMENT, learn_variables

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

# Every secret that this process has seen. They are kept between calls, since a client that logged
# in during one call may be used in the next.
SEEN = Secrets(ENVIRONMENT.values)


class Redactor:
    """Replaces the credentials in requests and responses, and adds each to `secrets`."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def learn_environment(self) -> None:
        """Learn the credentials among the environment variables.

        This finds keys that are sent under no name, such as one in the path of a URL.
        """
        learn_variables(self._secrets, os.environ.items())

    def request(self, request: HttpRequest, headers: Headers) -> HttpRequest:
        """Return the request without its credentials.

        Its headers are only searched for secrets, since they are neither matched nor stored.
        """
        for name, value in headers:
            self._header(name, value)
        parts = urlsplit(request.url)
        self._secrets.learn(unquote(parts.password or parts.username or ""))
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return HttpRequest(request.method, self._text(url), self._body(request.body))

    def response(self, response: HttpResponse) -> HttpResponse:
        """Return the response without its credentials."""
        headers = tuple((name, self._header(name, value)) for name, value in response.headers)
        return replace(response, headers=headers, body=self._body(response.body))

    def _hide(self, value: str) -> str:
        """Learn a credential, which may start with its scheme, and return its replacement."""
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
        """Redact what can be recognised anywhere: credentials in URLs, and known key shapes."""
        text = _URL_PARAMETER.sub(self._url_parameter, text)
        text = _URL_PASSWORD.sub(lambda match: match[1] + self._hide(unquote(match[2])), text)
        return KEY_SHAPES.sub(lambda match: self._hide(match[0]), text)

    def _url_parameter(self, match: re.Match[str]) -> str:
        return match[1] + self._encoded(match[2], match[3], in_body=False)

    def _form_field(self, match: re.Match[str]) -> str:
        return f"{match[1]}={self._encoded(match[1], match[2], in_body=True)}"

    def _encoded(self, name: str, value: str, *, in_body: bool) -> str:
        """Return a URL-encoded value, or its replacement if it is a credential."""
        if not is_secret(unquote_plus(name), unquote_plus(value), in_body=in_body):
            return value
        self._secrets.learn(value)
        return self._hide(unquote_plus(value))

    def _named(self, field: re.Match[str]) -> str:
        """Redact a match of `_PART` or `_ELEMENT`, whose groups are opening, name and value."""
        secret = is_secret(field[2], field[3].strip(), in_body=True)
        return field[1] + self._hide(field[3].strip()) if secret else field[0]

    def _body(self, body: str) -> str:
        if body.startswith("--"):
            body = _PART.sub(self._named, body)
        elif is_binary(body):
            return body
        elif _FORM.fullmatch(body):
            body = _FORM_FIELD.sub(self._form_field, body)
        elif body.lstrip().startswith("<"):
            body = _ELEMENT.sub(self._named, body)
        return self._text(self._json(body))

    def _json(self, text: str) -> str:
        """Redact the fields of JSON.

        It works on the text, so it also serves JSON lines and server-sent events.
        """
        pieces, done = [], 0
        for field in _JSON_FIELD.finditer(text):
            if field[2] is None or field.end(2) < done:
                continue
            name, start = field[1][1:-1], field.end(2)
            old = field[3] or ""
            if not old and names_credential(name):
                old = _container_at(text, start)
            pieces += [text[done:start], self._json_value(name, old)]
            done = start + len(old)
        return "".join([*pieces, text[done:]])

    def _json_value(self, name: str, literal: str) -> str:
        """Redact the JSON text of the value of the field `name`."""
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
        if value.startswith(("{", "[")):
            inner = self._json(value)
            if inner != value:
                return json.dumps(inner)
        return literal


def _unquoted(literal: str) -> str:
    try:
        return str(json.loads(literal, strict=False))
    except ValueError:
        return literal[1:-1]


def _container_at(text: str, start: int) -> str:
    """Return the text of the JSON value at `start`, or "" if it is not valid."""
    try:
        return text[start : json.JSONDecoder().raw_decode(text, start)[1]]
    except (ValueError, RecursionError):
        return ""


def scrubbed_request(request: HttpRequest, secrets: Secrets) -> HttpRequest:
    """Return the request without any echo of a known secret."""
    body = text_of(secrets.scrub_bytes(bytes_of(request.body)))
    return HttpRequest(request.method, secrets.scrub(request.url), body)


def scrubbed(exchange: Exchange, secrets: Secrets) -> Exchange:
    """Return the exchange without any echo of a known secret."""
    response = exchange.response
    body = text_of(secrets.scrub_bytes(bytes_of(response.body)))
    return Exchange(
        scrubbed_request(exchange.request, secrets),
        HttpResponse(
            response.status,
            secrets.scrub(response.reason),
            tuple((name, secrets.scrub(value)) for name, value in response.headers),
            body if is_binary(body) else _without_split_secrets(body, secrets),
        ),
    )


def _without_split_secrets(body: str, secrets: Secrets) -> str:
    """Remove secrets that a streamed response spells out over many events.

    The values of the JSON fields of one name are joined, and searched as one text.
    """
    body = bytes_of(body).decode("latin-1")  # One character for each byte, as edits count them.
    spans = defaultdict(list)
    for field in _JSON_FIELD.finditer(body):
        if field[3] and field[3].startswith('"'):
            spans[field[1]].append(range(field.start(3) + 1, field.end(3) - 1))
    edits: dict[int, str] = {}
    for pieces in spans.values():
        joined = "".join(body[piece.start : piece.stop] for piece in pieces).encode("latin-1")
        if secrets.found_in(joined):
            offsets = [offset for piece in pieces for offset in piece]
            for start, end, replacement in secrets.edits(joined):
                edits |= dict.fromkeys(offsets[start:end], "")
                edits[offsets[start]] = replacement.decode("latin-1")
    if edits:
        body = "".join(edits.get(offset, character) for offset, character in enumerate(body))
    return text_of(body.encode("latin-1"))
