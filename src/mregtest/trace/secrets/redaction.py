"""Hides credentials by their field's name or their form, in values that are shown or recorded.

Traces are hashed and compared before this, so no verdict depends on it.
"""

import json
import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mregtest.trace.private_names import MARK
from mregtest.trace.secrets.secret_names import (
    REDACTED,
    is_secret_field,
    looks_random,
    may_name_secret_field,
    names_secret_field,
    without_tokens,
)
from mregtest.trace.tree import Tree, bytes_of, dumps, tag_of, text_of

# Every worker imports this module and few use it, so `re` compiles these when they are needed.
_LABEL = r"""(?<![\w.-])(?:(--[\w-]{1,64}+) +|([\w.-]{1,64}+)\\?["']?\]? *(=>?|:)(?![=:]) *)"""
_LABELLED = (
    r"""b?"((?:[^"\\\n]|\\.)*+)|b?'((?:[^'\\\n]|\\.)*+)|\\"(.*?)\\"|"""
    r"""(?:(?:Bearer|Basic|Token) +)?([^\s"'(\[{<][^\s"']*?)(?=[,;)\]}]*(?:[\s"']|$)|[&;]\w+=)"""
)
_UNLABELLED = (
    r"://[^\s/:@]*:([^\s/@]+)@|\bBearer +(?=[\w.~+/-]*\d)([\w.~+/=-]{16,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----\s*([^-]*[^\s-])"
)
_NO_VALUE = frozenset({"none", "null", "true", "false"})
_LEAST_SECRET_NUMBER = 1000  # A smaller number under such a name is a count or a code.
# Under these tags stands the name of a type or function, or a digest, and none of the user's data.
_NAMING_TAGS = frozenset(
    {"$object", "$dataclass", "$namedtuple", "$model", "$exception", "$custom", "$enum", "$class"}
    | {"$function", "$module", "$opaque", "$cycle", "$cut", "$digest", "$events", "$ndarray"}
)


def redacted_text(text: str) -> str:
    """Return text without tokens, passwords of URLs, and values such as that of `password=...`."""
    pieces, done = [], 0
    for start, end in sorted(_secret_spans(text)):
        if start >= done:
            pieces += [text[done:start], REDACTED]
        done = max(done, end)
    return without_tokens("".join([*pieces, text[done:]]))


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    for secret in re.finditer(_UNLABELLED, text):
        yield secret.span(secret.lastindex or 0)
    for label in re.finditer(_LABEL, text):
        name = label[1] or label[2]
        found = may_name_secret_field(name) and re.compile(_LABELLED).match(text, label.end())
        if not found or not is_secret_field(name, value := found[found.lastindex or 0]):
            continue
        # In "wrong password: try again", a sentence follows the name.
        is_prose = label[3] != "=" and not looks_random(value) and text.startswith(" ", found.end())
        if found[4] is None or not (is_prose or value.lower() in _NO_VALUE):
            yield found.span(found.lastindex or 0)


def redacted_bytes(data: bytes) -> bytes:
    return redacted_text(data.decode("latin-1")).encode("latin-1")


def redacted(tree: Tree, names: Iterable[object] = ()) -> Tree:
    """Return an encoded value without credentials. `names` are the segments of the path to it."""
    name = ""
    for segment in names:
        name = _name_inside(name, segment)
    return _redacted(tree, name)


def _name_inside(name: str, key: object) -> str:
    """Return the name that counts under `key`. All that is inside `credentials` stays secret."""
    return key if isinstance(key, str) and not names_secret_field(name) else name


def _redacted(tree: Tree, name: str) -> Tree:
    tag = tag_of(tree)
    if (text := text_of(tree)) is not None:
        # A text with a lone surrogate has no plain spelling, so it is kept or hidden whole.
        shown = REDACTED if is_secret_field(name, text) else redacted_text(text)
        return tree if shown == text else REDACTED if tag else shown
    if tag == "$base64" and (data := bytes_of(tree)):
        if is_secret_field(name, data.decode("latin-1")):
            return {"$bytes": REDACTED}
        kept = redacted_bytes(data)
        return tree if kept == data else {tag: b2a_base64(kept, newline=False).decode()}
    if tag == "$dict":
        return {tag: [_redacted_entry(key, value, name) for key, value in tree[tag]]}
    if type(tree) is dict:
        fields = {}
        for key, value in tree.items():
            is_tag = key.startswith("$") and not key.startswith(MARK)
            inside = name if is_tag else _name_inside(name, key)
            fields[redacted_text(key)] = value if key in _NAMING_TAGS else _redacted(value, inside)
        return fields
    if type(tree) is list:
        return [_redacted(item, _item_name(tree, index, name)) for index, item in enumerate(tree)]
    is_secret = type(tree) is int and tree >= _LEAST_SECRET_NUMBER and names_secret_field(name)
    return REDACTED if is_secret else tree


def _redacted_entry(key: Tree, value: Tree, name: str) -> list[Tree]:
    return [_redacted(key, ""), _redacted(value, _name_inside(name, _label_of(key)))]


def _label_of(tree: Tree) -> str:
    return text_of(tree["$bytes"] if tag_of(tree) == "$bytes" else tree) or ""


def _item_name(items: list[Tree], index: int, name: str) -> str:
    """Return the name of an item, which may be in front of it as in a header or a command line."""
    label = _label_of(items[index - 1]) if index else ""
    # In ["password", "first_name"], the second item is a name too.
    is_pair = len(items) == 2 and not re.fullmatch(r"[a-z_]*", _label_of(items[1]))
    return _name_inside(name, label) if label and (is_pair or label.startswith("--")) else name


def redacted_event(line: bytes) -> bytes:
    """Return a line of a trace without credentials. A line that holds none keeps every byte."""
    with suppress(ValueError, TypeError, RecursionError):  # A dying process may leave half a line.
        name, payload = event = json.loads(line)
        shown = [redacted_text(name), redacted(payload, [name])]
        return line if shown == event else dumps(shown).encode(errors="backslashreplace") + b"\n"
    return redacted_bytes(line)
