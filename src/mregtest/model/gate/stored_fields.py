"""Turns a trace into what the lock may hold of it: paths of fields, numbers, booleans, digests."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import scrypt, sha256

from mregtest.model.comparison.display import show
from mregtest.model.comparison.divergence import MISSING, parse_event
from mregtest.model.comparison.field_paths import Step, format_path, key_step
from mregtest.model.comparison.redaction import redacted, redacted_text
from mregtest.model.comparison.tree import SEQUENCES, Tree, dumps, entries_of, tag_of
from mregtest.model.gate.lock import StoredTrace, StoredValue
from mregtest.model.private_names import marked_if_private, readable
from mregtest.model.source import Kind
from mregtest.model.trace import THREAD_PREFIX, Divergence

_FIRST_FIELDS = 50
_NOT_STORED = "<another value, of which the lock holds only a digest>"
_RECORDS = ("$object", "$dataclass", "$namedtuple", "$model", "$exception")
# mregtest gives these names. Any other name of an event may come from the user's data.
_OWN_EVENTS = frozenset(
    {"return", "raise", "yield", "call", "changed", "stream", "file", "outcome", "result"}
    | {"exception", "constants", "stdout", "stderr", "exit", "action", "state", "applied"}
)
_EVENTS_OF_A_FUNCTION = ("return", "raise", "yield")
# An attribute can be set from data too, so only a name made of plain words is written out.
_NAME_IN_CODE = re.compile(r"(?:(?:[A-Z][a-z]+)+\.)?[a-z_]{1,40}")


@lru_cache(maxsize=4096)
def digest_of(text: str, salt: str, size: int = 8) -> str:
    """Return a salted digest that takes milliseconds, so that guessing a password is slow."""
    data, salted = (part.encode(errors="surrogatepass") for part in (text, salt))
    return "#" + scrypt(data, salt=salted, n=1024, r=8, p=1, dklen=size).hex()


def salt_for(scenario: str, world: str) -> str:
    """Return the salt of a stored trace. A random one would rewrite the lock on each update."""
    return sha256(f"{scenario} {world}".encode(errors="surrogatepass")).hexdigest()[:16]


@dataclass(frozen=True)
class Field:
    """One value of a trace that has no parts, and the path to it."""

    event: int
    outline: str  # Its path in the lock, with `#` in place of each key's digest.
    keys: tuple[str, ...]  # The JSON of those keys and names that may come from the user's data.
    steps: tuple[Step, ...]
    value: Tree

    def stored_path(self, salt: str) -> str:
        keys = iter(self.keys)
        return re.sub("#", lambda _: digest_of(next(keys), salt, 4), self.outline)

    def part(self, step: str | None, key: Tree, value: Tree) -> "Field":
        """Return a part of this value. With no `step`, the lock names it by the key's digest."""
        keys = self.keys if step else (*self.keys, dumps(key))
        return Field(
            self.event, self.outline + (step or "[#]"), keys, (*self.steps, key_step(key)), value
        )

    def stored_value(self, salt: str) -> StoredValue:
        # A number may be a PIN or a part of a key, and TOML has only 64 bits for one.
        is_plain = self.value == redacted(self.value, self.steps)
        if isinstance(self.value, int | float) and is_plain and abs(self.value) < 2**63:
            return self.value
        return digest_of(dumps(self.value), salt + self.stored_path(salt))

    def divergence(self, expected: str, run: int) -> Divergence:
        name, *steps = self.steps
        path = redacted_text(format_path(str(name), steps))
        return Divergence(run, self.event, path, expected, show(redacted(self.value, self.steps)))


def fields_in(events: Iterable[tuple[int, bytes]], kind: Kind) -> Iterator[Field]:
    """Yield the fields of these numbered lines of a trace, in order."""
    for index, line in events:
        name, payload = parse_event(readable(line)) or ("event", None)
        bare = name.removeprefix(THREAD_PREFIX)
        start = Field(index, f"{index} ", (), (), None)
        field = start.part(name if bare in _OWN_EVENTS else None, name, payload)
        yield from _leaves(field, has_names=kind == "test" and bare in _EVENTS_OF_A_FUNCTION)


def _leaves(field: Field, *, has_names: bool = False) -> Iterator[Field]:
    parts = [field.part(*part) for part in _parts(field.value, has_names=has_names)]
    if not parts:
        yield field
    for part in parts:
        yield from _leaves(part)


def _parts(tree: Tree, *, has_names: bool = False) -> Iterator[tuple[str | None, Tree, Tree]]:
    """Yield the step, key and value of each part. With `has_names`, a dict's keys are from code."""
    tag = tag_of(tree)
    if type(tree) is list or tag in SEQUENCES:
        yield from ((f"[{n}]", n, item) for n, item in enumerate(tree[tag] if tag else tree))
    elif tag in _RECORDS or (has_names and tag is None and type(tree) is dict):
        for position, (key, value) in enumerate(tree.items()):
            if key in ("$value", "$fields"):
                yield from _parts(value)
            elif marked_if_private(key) != key:  # Renaming a private name must not move the path.
                yield f"._{position}", key, value
            elif key != tag:
                yield f".{key}" if _NAME_IN_CODE.fullmatch(key) else None, key, value
    else:
        yield from ((None, key, value) for key, value in entries_of(tree) or ())


def stored_trace(
    digest: str, fields: Iterable[Field], salt: str, wanted: Container[Field] = ()
) -> StoredTrace:
    """Return what the lock holds of a trace: a digest of it, its first fields, the wanted ones."""
    found = list(fields)
    kept = [field for n, field in enumerate(found) if n < _FIRST_FIELDS or field in wanted]
    return StoredTrace(
        salt=salt,
        hash=digest_of(digest, salt, 16),
        fields={field.stored_path(salt): field.stored_value(salt) for field in kept},
        has_all_fields=len(kept) == len(found),
    )


def has_hash(stored: StoredTrace, digest: str) -> bool:
    return stored.hash == digest_of(digest, stored.salt, 16)


def first_changed_field(old: Iterable[Field], new: Iterable[Field]) -> Field | None:
    """Return the first field of the old trace that the new trace does not have in its place."""
    others = iter(new)
    return next((field for field in old if repr(field) != repr(next(others, None))), None)


def fields_at(stored: StoredTrace, fields: Iterable[Field]) -> dict[str, Field]:
    """Return those fields of a trace that the lock has, by their paths in the lock."""
    # A key takes long to digest, so only fields whose other steps fit a stored path are tried.
    outlines = {re.sub(r"#\w+", "#", path) for path in stored.fields}
    fitting = (field for field in fields if field.outline in outlines)
    by_path = {field.stored_path(stored.salt): field for field in fitting}
    return {path: field for path, field in by_path.items() if path in stored.fields}


def divergence_from_stored(stored: StoredTrace, trace: list[Field], run: int) -> Divergence | None:
    """Return the first difference that the stored fields show, or None if it lies in no such."""
    present = fields_at(stored, trace)
    known = set(map(id, present.values()))
    added = next((field for field in trace if id(field) not in known), None)
    if not stored.has_all_fields:
        added = None
    in_present_order = iter(present)
    for path, value in stored.fields.items():
        expected = _NOT_STORED if isinstance(value, str) else repr(value)
        if (field := present.get(path)) is None:
            if added:
                break
            event, _, name = path.partition(" ")
            return Divergence(run, int(event), name, expected, MISSING)
        if path != (in_its_place := next(in_present_order)):
            return present[in_its_place].divergence("<another key in this place>", run)
        if repr(field.stored_value(stored.salt)) != repr(value):  # `==` takes 1 for True.
            return field.divergence(expected, run)
    return added.divergence(MISSING, run) if added else None
