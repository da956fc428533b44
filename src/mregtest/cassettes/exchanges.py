"""HTTP requests and responses, in the form in which they are compared and stored.

A body is text. Bytes that are not UTF-8 are held as surrogate escapes, so that none is lost.
"""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property
from typing import Any


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def is_binary(text: str) -> bool:
    return "\0" in text or text.encode(errors="replace") != bytes_of(text)


def parsed_json(text: str) -> Any:
    """Return the JSON object or array that `text` holds, or None if it holds neither."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@dataclass(frozen=True)
class HttpRequest:
    """The parts of an HTTP request that are matched and stored. Headers are not among them."""

    method: str
    url: str
    body: str

    @cached_property
    def key(self) -> str:
        """The text on which requests match. JSON's layout and key order do not count."""
        value = parsed_json(self.body)
        body = self.body if value is None else json.dumps(value, sort_keys=True)
        return f"{self}\n{body}"

    def __str__(self) -> str:
        return f"{self.method} {self.url}"


@dataclass(frozen=True)
class HttpResponse:
    """An HTTP response, with its body decompressed."""

    status: int
    reason: str
    headers: tuple[tuple[str, str], ...]
    body: str

    def header(self, name: str) -> str:
        """Return the joined values of a header, given its name in lower case."""
        return ", ".join(value for key, value in self.headers if key.lower() == name)


@dataclass(frozen=True)
class Exchange:
    """A request and the response to it."""

    request: HttpRequest
    response: HttpResponse

    def stored(self) -> dict[str, Any]:
        """Return the exchange as the JSON object that a cassette holds."""
        request, response = self.request, self.response
        value = None if is_binary(request.body) else parsed_json(request.body)
        return {
            "request": {
                "method": request.method,
                "url": request.url,
                **(_stored_body(request.body) if value is None else {"json": value}),
            },
            "response": {
                "status": response.status,
                "reason": response.reason,
                "headers": [f"{name}: {value}" for name, value in response.headers],
                **_stored_body(response.body),
            },
        }

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> "Exchange":
        """Return the exchange that `stored` made this JSON object from."""
        stored_request, stored_response = stored["request"], stored["response"]
        headers = tuple(line.partition(": ")[::2] for line in stored_response["headers"])
        return cls(
            HttpRequest(
                stored_request["method"], stored_request["url"], _restored_body(stored_request)
            ),
            HttpResponse(
                stored_response["status"],
                stored_response["reason"],
                headers,
                _restored_body(stored_response),
            ),
        )


def _stored_body(body: str) -> dict[str, Any]:
    if is_binary(body):
        return {"base64": b64encode(bytes_of(body)).decode()}
    return {"lines": body.split("\n")} if body else {}


def _restored_body(stored: dict[str, Any]) -> str:
    if "json" in stored:
        return json.dumps(stored["json"])
    if "base64" in stored:
        return text_of(b64decode(stored["base64"]))
    return "\n".join(stored.get("lines", ()))
