"""A request and its response, as they are compared and stored.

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
    """None for anything but an object or an array."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@dataclass(frozen=True)
class Question:
    method: str
    url: str
    body: str

    @cached_property
    def key(self) -> str:
        """What requests match on. The layout of JSON and the order of its keys do not count."""
        value = parsed_json(self.body)
        body = self.body if value is None else json.dumps(value, sort_keys=True)
        return f"{self}\n{body}"

    def __str__(self) -> str:
        return f"{self.method} {self.url}"


@dataclass(frozen=True)
class Answer:
    status: int
    reason: str
    headers: tuple[tuple[str, str], ...]
    body: str

    def header(self, name: str) -> str:
        return ", ".join(value for key, value in self.headers if key.lower() == name)


@dataclass(frozen=True)
class Exchange:
    question: Question
    answer: Answer

    def stored(self) -> dict[str, Any]:
        question, answer = self.question, self.answer
        value = None if is_binary(question.body) else parsed_json(question.body)
        return {
            "request": {
                "method": question.method,
                "url": question.url,
                **(_stored_body(question.body) if value is None else {"json": value}),
            },
            "response": {
                "status": answer.status,
                "reason": answer.reason,
                "headers": [f"{name}: {value}" for name, value in answer.headers],
                **_stored_body(answer.body),
            },
        }

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> "Exchange":
        request, response = stored["request"], stored["response"]
        headers = tuple(line.partition(": ")[::2] for line in response["headers"])
        return cls(
            Question(request["method"], request["url"], _restored_body(request)),
            Answer(response["status"], response["reason"], headers, _restored_body(response)),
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
