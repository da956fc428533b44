"""The fields of a trace, and what the lock may hold of one: its path, a number, or a digest."""

import json
import re
from binascii import b2a_base64
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from hashlib import scrypt, sha256
from typing import NamedTuple

from mregtest.gate.lock import StoredValue
from mregtest.trace.comparison.contents import archive_members, as_text
from mregtest.trace.comparison.divergence import parse_event
from mregtest.trace.display import show
from mregtest.trace.field_paths import Segment, format_path, key_segment
from mregtest.trace.lines import THREAD_PREFIX
from mregtest.trace.private_names import marked_if_private, readable
from mregtest.trace.secrets.redaction import redacted, redacted_text
from mregtest.trace.tree import SEQUENCES, Tree, bytes_of, dumps, entries_of, tag_of
from mregtest.worker.protocol.source import Kind

ORDER = ":order"  # This stands for an event that lists the others.

_RECORDS = ("$object", "$dataclass", "$namedtuple", "$model", "$exception")
_EVENTS_OF_A_FUNCTION = ("return", "raise", "yield")
_EVENTS_WITH_A_KEY = (*_EVENTS_OF_A_FUNCTION, "call", "changed", "stream", "file")
# mregtest gives these names. Any other name of an event may come from the user's data.
_OWN_EVENTS = frozenset(
    {*_EVENTS_WITH_A_KEY, "outcome", "result", "exception", "constants", "stdout", "stderr"}
    | {"exit", "action", "state", "applied", "events", ORDER}
)
# An attribute can be set from data too, so only a name made of plain words is written out.
_NAME_IN_CODE = re.compile(r"(?:(?:[A-Z][a-z]+)+\.)?[a-z_]{1,40}")
_SEGMENT = re.compile(rf"^(?:thread\.)?[a-z]+|\._\d+|\.{_NAME_IN_CODE.pattern}|\[#?\w+\]|:[a-z]+")
_TEXT = rb'("(?:[^"\\]|\\.)*")'
_OPENING = re.compile(rb"\[%s,(?:\{%s:)?" % (_TEXT, _TEXT))


@lru_cache(maxsize=4096)
def digest_of(text: str, salt: str, size: int = 8) -> str:
    """Return a salted digest that takes milliseconds, so that guessing a password is slow.

    With no salt it is quick, and must not be stored.
    """
    data, salted = (part.encode(errors="surrogatepass") for part in (text, salt))
    found = (
        scrypt(data, salt=salted, n=1024, r=8, p=1, dklen=size) if salt else sha256(data).digest()
    )
    return "#" + found.hex()


def salt_for(scenario: str, world: str = "") -> str:
    """Return the salt of an entry. A random one would rewrite the lock on each update."""
    return sha256(f"{scenario} {world}".encode(errors="surrogatepass")).hexdigest()[:16]


class Part(NamedTuple):
    """One segment of a path."""

    text: str  # As the lock spells it. It is empty if the lock may hold only a digest of `key`.
    key: Tree
    is_name: bool = False  # It is that of a function or an attribute, which can be renamed.
    position: int = -1  # Locks before format 4 give a private name by this.

    @property
    def is_private(self) -> bool:
        return self.is_name and marked_if_private(self.key) != self.key

    def spelled(self, salt: str) -> str:
        return self.text or f"[{digest_of(dumps(self.key), salt, 4)}]"

    def is_spelled(self, segment: str, salt: str) -> bool:
        if segment.startswith("[#"):
            return self._replace(text="").spelled(salt) == segment
        return segment == self.text or (self.is_private and segment == f"._{self.position}")


@dataclass(frozen=True)
class Field:
    """One value of a trace, and the path to it."""

    event: int  # Its index in the trace.
    number: int  # Its index among the events of the same name and function.
    path: tuple[Part, ...]
    value: Tree
    has_names: bool = False  # The value is a dict whose keys come from code.

    @property
    def segments(self) -> list[Segment]:
        return [key_segment(part.key) for part in self.path]

    @property
    def shown_path(self) -> str:
        name, *segments = self.segments
        return redacted_text(format_path(str(name), segments)).replace(".:", ":")

    @property
    def shown_value(self) -> str:
        return show(redacted(self.value, self.segments))

    def stored_path(self, salt: str) -> str:
        return "".join(part.spelled(salt) for part in self.path)

    def stored_value(self, salt: str, path: str) -> StoredValue:
        # A number may be a PIN or a part of a key, and TOML has only 64 bits for one.
        is_number = isinstance(self.value, int | float) and abs(self.value) < 2**63
        is_key = any(part.text == ":keys" for part in self.path)
        if is_number and not is_key and self.value == redacted(self.value, self.segments):
            number: StoredValue = self.value
            return number
        return digest_of(dumps(self.value), salt and salt + path)

    @cached_property
    def parts(self) -> list["Field"]:
        """The fields inside this one. Those of a container end with its type and its keys."""
        value = _opened(self.value, self.segments)
        found = list(_parts(value, has_names=self.has_names))
        if found and value is self.value and not self.has_names and self.path[-1].text != ":keys":
            tag, entries = tag_of(value), entries_of(value)
            kind = value[tag] if tag in _RECORDS else tag or type(value).__name__
            found.append((Part(":type", ":type"), kind))
            found += [(Part(":keys", ":keys"), [key for key, _ in entries])] if entries else []
        return [Field(self.event, self.number, (*self.path, part), item) for part, item in found]


def _parts(tree: Tree, *, has_names: bool = False) -> Iterator[tuple[Part, Tree]]:
    tag = tag_of(tree)
    if type(tree) is list or tag in SEQUENCES:
        yield from ((Part(f"[{n}]", n), item) for n, item in enumerate(tree[tag] if tag else tree))
    elif tag in _RECORDS or (has_names and tag is None and type(tree) is dict):
        for position, (key, value) in enumerate(tree.items()):
            if key in ("$value", "$fields"):
                yield from _parts(value)
            elif key != tag:
                text = f".{key}" if _NAME_IN_CODE.fullmatch(key) else ""
                yield Part(text, key, True, position), value
    else:
        yield from ((Part("", key), value) for key, value in entries_of(tree) or ())


def _opened(tree: Tree, segments: Sequence[Segment]) -> Tree:
    """Return an archive as its members, and a text of several lines as those."""
    text = tree["$bytes"] if tag_of(tree) == "$bytes" else tree
    if tag_of(tree) == "$base64" and (members := archive_members(bytes_of(tree) or b"")):
        entries = [
            [one.name, {"$object": "member", **one.facts, "content": _content(one.content)}]
            for one in members
        ]
        return {"$object": "archive", "members": {"$dict": entries}}
    # One line of a secret would not be known for one.
    is_text = type(text) is str and "\n" in text.strip() and redacted(text, segments) == text
    return text.split("\n") if is_text else tree


def _content(data: bytes) -> Tree:
    text = as_text(data)
    return {"$base64": b2a_base64(data, newline=False).decode()} if text is None else text


class TraceFields:
    """The events of one trace by their name and function. Each is parsed when it is asked for."""

    def __init__(self, lines: Iterable[bytes], kind: Kind) -> None:
        self.lines = list(lines)
        self.groups: dict[tuple[Part, ...], list[int]] = defaultdict(list)
        self._is_test = kind == "test"
        self._parsed: dict[int, Field] = {}
        opening_of = cache(self._opening_of)
        found = (_OPENING.match(line) for line in self.lines)
        self._openings = [opening_of(*one.groups()) if one else opening_of(b'""') for one in found]
        self._openings.append((Part(ORDER, ORDER),))
        for index, opening in enumerate(self._openings):
            self.groups[opening].append(index)

    def _opening_of(self, name: bytes, key: bytes | None = None) -> tuple[Part, ...]:
        text = json.loads(name)
        bare = text.removeprefix(THREAD_PREFIX)
        event = Part(text if bare in _OWN_EVENTS else "", text)
        function = json.loads(key or b'"$"').removeprefix("$$")
        if not self._is_test or bare not in _EVENTS_WITH_A_KEY or function.startswith("$"):
            return (event,)
        ((part, _),) = _parts({function: None}, has_names=bare in _EVENTS_OF_A_FUNCTION)
        return event, part

    def event(self, index: int) -> Field:
        """Return an event's payload. The one after the last lists their order."""
        if index not in self._parsed:
            opening = self._openings[index]
            payload: Tree
            if index == len(self.lines):
                payload = [" ".join(str(part.key) for part in one) for one in self._openings[:-1]]
            else:
                _, payload = parse_event(readable(self.lines[index])) or ("", None)
            number, has_names = self.groups[opening].index(index), opening[-1].is_name
            self._parsed[index] = Field(index, number, opening[:1], payload, has_names)
        return self._parsed[index]

    def find(self, path: str, number: int, salt: str, *, renamed: bool = False) -> Iterator[Field]:
        """Yield the field at a stored path. With `renamed`, any name stands for a missing one."""
        segments = _SEGMENT.findall(path)
        named = [one for one in self.groups if one[0].is_spelled(segments[0], salt)]
        own = [
            one
            for one in named
            if not (one[1:] and segments[1:]) or one[1].is_spelled(segments[1], salt)
        ]
        for opening in own or (named if renamed else ()):
            for index in self.groups[opening][number : number + 1]:
                yield from descend(self.event(index), segments[1:], salt, renamed=renamed)


def segments_of(path: str) -> list[str]:
    """Return the segments of a stored path, or none if it is malformed."""
    segments = _SEGMENT.findall(path)
    return segments if "".join(segments) == path else []


def descend(
    field: Field, segments: Sequence[str], salt: str, *, renamed: bool = False
) -> Iterator[Field]:
    """Yield what lies at some stored segments inside a field."""
    if not segments:
        yield field
    elif found := next(
        (one for one in field.parts if one.path[-1].is_spelled(segments[0], salt)), None
    ):
        yield from descend(found, segments[1:], salt, renamed=renamed)
    elif renamed:
        for part in (one for one in field.parts if one.path[-1].is_name):
            yield from descend(part, segments[1:], salt, renamed=renamed)


def leaves(field: Field) -> Iterator[Field]:
    """Yield the values that the trace itself does not divide further."""
    parts = list(_parts(field.value, has_names=field.has_names))
    if not parts:
        yield field
    for part, value in parts:
        yield from leaves(replace(field, path=(*field.path, part), value=value, has_names=False))
