"""Describes in a few lines how one HTTP body differs from another."""

import difflib
import json
from collections.abc import Iterator
from typing import Any

from blake3 import blake3

from mregtest.cassettes.exchanges import bytes_of, is_binary, parsed_json

_MOST_LINES = 24
_WIDTH = 160
_LEAD = 40


def _fields(value: Any, path: str) -> Iterator[str]:
    """Yield a line for each leaf of a JSON value, which starts with the path to the leaf."""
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
    """Return a body as lines that can be compared.

    JSON gets a line for each field, and for each line of a long text such as a prompt.
    """
    if is_binary(body):
        data = bytes_of(body)
        return [f"body: {len(data)} bytes with the digest {blake3(data).hexdigest()[:12]}"]
    value = parsed_json(body)
    if value is not None:
        return list(_fields(value, "body"))
    if not body:
        return []
    lines: list[str] = []
    for line in body.split("\n"):
        event = parsed_json(line.removeprefix("data:"))
        lines += _fields(event, "body") if event else [f"body | {line}".replace("\r", "\\r")]
    return lines


def difference(old: list[str], new: list[str]) -> list[str]:
    """Return the lines that were removed (-) and added (+), cut to a readable size."""
    lines = []
    opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for kind, old_start, old_end, new_start, new_end in opcodes:
        if kind == "equal":
            continue
        removed, added = old[old_start:old_end], new[new_start:new_end]
        differs_at = _first_difference(removed[0], added[0]) if removed and added else 0
        for sign, side in (("-", removed), ("+", added)):
            for index, line in enumerate(side):
                lines.append(f"{sign} {_window(line, 0 if index else differs_at)}")
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[:_MOST_LINES], f"and {len(lines) - _MOST_LINES} more lines"]


def _first_difference(old: str, new: str) -> int:
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        if was != now:
            return index
    return min(len(old), len(new))


def _window(line: str, differs_at: int) -> str:
    """Shorten a long line so that its start and the place where it differs both show."""
    if differs_at > _WIDTH - _LEAD:
        line = f"{line[:_LEAD]}...{line[differs_at - _LEAD :]}"
    return line if len(line) <= _WIDTH else f"{line[:_WIDTH]}..."
