"""Takes secrets out of the lines of a trace."""

import json
import re
from typing import Any

from mregtest.trace.secrets.known import JSON_STRING, Secrets
from mregtest.trace.tree import dumps

_STRING = re.compile(JSON_STRING.encode())
_LINES_SEARCHED_AT_ONCE = 64


def scrub_events(trace: bytes, secrets: Secrets) -> bytes:
    """Return whole lines of a trace without secrets. A line that holds none keeps every byte."""
    if not secrets:
        return trace
    lines = trace.split(b"\n")
    distinct = list(dict.fromkeys(lines))
    if not secrets.found_in(b"\n".join(distinct)):
        return trace
    scrubbed: dict[bytes, bytes] = {}
    for start in range(0, len(distinct), _LINES_SEARCHED_AT_ONCE):
        block = distinct[start : start + _LINES_SEARCHED_AT_ONCE]
        if secrets.found_in(b"\n".join(block)):
            scrubbed |= {line: _scrub_event(line, secrets) for line in block}
    return b"\n".join(scrubbed.get(line, line) for line in lines)


def _scrub_event(line: bytes, secrets: Secrets) -> bytes:
    """Return one line without secrets. Only its strings change, so it stays valid JSON."""
    if not secrets.found_in(line):
        return line
    scrubbed = _STRING.sub(lambda string: _scrub_string(string[0], secrets), line)
    scrubbed = secrets.scrub_labelled(scrubbed)
    if scrubbed != line and b'set":[' in scrubbed:
        event = json.loads(scrubbed, object_hook=_with_members_sorted)
        return dumps(event).encode(errors="backslashreplace")
    return scrubbed


def _scrub_string(literal: bytes, secrets: Secrets) -> bytes:
    """Return a JSON string without secrets. It is decoded first, so that no escape is cut."""
    if not secrets.found_in(literal):
        return literal
    text = json.loads(literal, strict=False)
    scrubbed = secrets.scrub_known(text)
    return literal if scrubbed == text else dumps(scrubbed).encode(errors="backslashreplace")


def _with_members_sorted(tree: dict[str, Any]) -> dict[str, Any]:
    """Sort an encoded set again after its secrets were replaced.

    Sets are written in sorted order, so the place of a member would otherwise depend on the secret.
    """
    for tag in ("$set", "$frozenset"):
        if tag in tree:
            tree[tag].sort(key=dumps)
    return tree
