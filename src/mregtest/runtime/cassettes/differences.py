"""How one body differs from another, in a few lines."""

import difflib
import json
from collections.abc import Iterator
from typing import Any

from blake3 import blake3

from mregtest.runtime.cassettes.exchanges import bytes_of, is_binary, parsed_json

_MOST_LINES = 24
_WIDTH = 160
_LEAD = 40


def _fields(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name in sorted(value):
            yield from _fields(value[name], f"{path}.{name}")
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _fields(item, f"{path}[{index}]")
    elif isinstance(value, str) and "\n" in value:
        yield from (f"{path} | {line}" for line in value.split("\n"))
    else:
        yield f"{path} = {json.dumps(value, ensure_ascii=False)}"


def body_lines(body: str) -> list[str]:
    """JSON has a line for each field, and for each line of a long text such as a prompt."""
    if is_binary(body):
        data = bytes_of(body)
        return [f"body: {len(data)} bytes with the digest {blake3(data).hexdigest()[:12]}"]
    value = parsed_json(body)
    if value is not None or not body:
        return list(_fields(value, "body")) if body else []
    lines: list[str] = []
    for line in body.split("\n"):
        event = parsed_json(line.removeprefix("data:"))
        lines += _fields(event, "body") if event else [f"body | {line}".replace("\r", "\\r")]
    return lines


def difference(old: list[str], new: list[str]) -> list[str]:
    lines = []
    for kind, *at in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind != "equal":
            removed, added = old[at[0] : at[1]], new[at[2] : at[3]]
            shared = _first_difference(removed[0], added[0]) if removed and added else 0
            for sign, side in (("-", removed), ("+", added)):
                lines += [f"{sign} {_window(it, 0 if n else shared)}" for n, it in enumerate(side)]
    rest = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"and {rest} more lines"] * (rest > 0)


def _first_difference(old: str, new: str) -> int:
    unequal = (at for at, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(unequal, min(len(old), len(new)))


def _window(line: str, differs_at: int) -> str:
    if differs_at > _WIDTH - _LEAD:
        line = f"{line[:_LEAD]}...{line[differs_at - _LEAD :]}"
    return line if len(line) <= _WIDTH else f"{line[:_WIDTH]}..."
