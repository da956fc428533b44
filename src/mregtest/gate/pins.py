"""Finds the fields that a mutant changes, ranks them, and checks the one that is pinned."""

import builtins
import math
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from mregtest.gate.fields import ORDER, Field, Part, TraceFields
from mregtest.gate.lock import Pin, StoredValue
from mregtest.trace.secrets.secret_names import REDACTED
from mregtest.trace.tree import Tree, dumps, tag_of

_MOST_EVENTS = 200
_MOST_IN_AN_EVENT = 40
_LONGEST_PLAIN_VALUE = 200
# Another Python or processor may round the last digits of a float otherwise.
_ROUNDING = 1e-9
_MARGIN = 1000
_INTERNAL_EVENTS = ("call", "stderr", "events", ORDER)
_WRITTEN_EVENTS = ("file", "stream", "stdout", "stderr")
# A digest may be made from anything, and a version is meant to change.
_DIGEST_OR_VERSION = re.compile(r'"\$digest"|(?=[\w-]*\d)[\w-]{32}|\d\.\d+\.\d|(?i:python ?3)')


@dataclass(frozen=True)
class Change:
    """A field without a mutant and under it. It is missing on at most one side."""

    was: Field | None
    now: Field | None
    is_internal: bool

    @property
    def field(self) -> Field:
        field = self.was or self.now
        assert field is not None
        return field

    def pin(self, salt: str) -> Pin:
        path = self.field.stored_path(salt)
        value, becomes = (
            side.stored_value(salt, path) if side else None for side in (self.was, self.now)
        )
        number, internal = self.field.number, self.is_internal
        return Pin(field=path, number=number, value=value, becomes=becomes, internal=internal)


@dataclass(frozen=True)
class PinRules:
    """What makes a field unfit for a pin in one project."""

    machine_paths: Sequence[str] = ()
    versions: Sequence[str] = ()
    classes: Container[str] = ()  # The names of the project's own.

    def changes(self, was: TraceFields, now: TraceFields, function: str) -> list[Change]:
        """Return the fields that a mutant of this function changes, the best to pin first."""
        found = []
        for old, new in islice(_changed_events(was, now), _MOST_EVENTS):
            for change in islice(self._changed_fields(old, new), _MOST_IN_AN_EVENT):
                text = dumps([change.field.segments, change.was and change.was.value])
                if not any(part in text for part in (REDACTED, *self.machine_paths)):
                    is_internal = change.is_internal or self._is_internal(change, text)
                    found.append(Change(change.was, change.now, is_internal))
        return sorted(found, key=lambda change: (change.is_internal, _cost(change, function)))

    def _changed_fields(
        self, was: Field | None, now: Field | None, is_foreign: bool = False
    ) -> Iterator[Change]:
        """Yield the smallest parts that differ. Those of Python or a library are internal."""
        if was and now and dumps(was.value) == dumps(now.value):
            return
        if was is None:
            if now and len(now.path) == 1 and type(now.value) is dict and now.parts:
                now = now.parts[0]  # The path of an event goes on with its function.
            yield Change(None, now, is_foreign)
        elif not was.parts:
            yield Change(was, now, is_foreign)
        else:
            old, new = (
                {(one.path[-1].text, dumps(one.path[-1].key)): one for one in side.parts}
                if side
                else {}
                for side in (was, now)
            )
            either = new | old
            for key in sorted(either, key=lambda key: either[key].path[-1].is_private):
                inside = is_foreign or self._is_foreign(was.value, either[key].path[-1])
                yield from self._changed_fields(old.get(key), new.get(key), inside)

    def _is_foreign(self, value: Tree, part: Part) -> bool:
        tag = tag_of(value)
        if tag == "$exception":  # Each version of Python words its own messages anew.
            return hasattr(builtins, value[tag]) and part.text != ":type"
        is_attribute = tag == "$object" and part.is_name
        return is_attribute and value[tag].rpartition(".")[2] not in self.classes

    def _is_internal(self, change: Change, text: str) -> bool:
        field, other = change.field, change.now.value if change.now and change.was else None
        if field.path[0].key.rpartition(".")[2] in _INTERNAL_EVENTS:
            return True
        if any(part.is_private for part in field.path):
            return True
        if type(field.value) is float and type(other) is float:
            return math.isclose(field.value, other, rel_tol=_MARGIN * _ROUNDING)
        is_large = tag_of(field.value) is not None and len(text) > _LONGEST_PLAIN_VALUE
        keys = [part.key for part in field.path if not part.is_name]
        named = dumps([keys, field.value if change.was else None])
        return (
            is_large
            or bool(_DIGEST_OR_VERSION.search(named))
            or any(version in named for version in self.versions)
        )


def _cost(change: Change, function: str) -> float:
    """Return how likely a field is to move for other reasons than the mutant."""
    field = change.field
    names = {str(part.key).rpartition(".")[2] for part in field.path[1:2]}
    indexes = sum(part.key for part in field.path if part.text.startswith("["))
    return (
        len(field.path)
        + 3 * (names.isdisjoint(function.split(".")) + (change.was is None))
        + 2 * any(part.text.startswith(":") for part in field.path)
        + math.log2((1 + field.number) ** 2 * (1 + indexes))
        + math.log10(len(dumps(field.value)))
    )


def _changed_events(
    was: TraceFields, now: TraceFields
) -> Iterator[tuple[Field | None, Field | None]]:
    """Yield the events that differ: the first of each function, then the second, and so on."""
    by_opening = [
        [
            (old, new)
            for old, new in zip_longest(was.groups.get(opening, ()), now.groups.get(opening, ()))
            if old is None
            or new is None
            or opening[0].text == ORDER
            or was.lines[old] != now.lines[new]
        ]
        for opening in was.groups | now.groups
    ]
    for turn in zip_longest(*by_opening):
        for old, new in filter(None, turn):
            yield None if old is None else was.event(old), None if new is None else now.event(new)


def present(pin: Pin, trace: TraceFields, salt: str) -> tuple[Field | None, StoredValue | None]:
    """Return a pin's field in a trace, and its value as the lock would have it."""
    field = next(trace.find(pin.field, pin.number, salt), None)
    if field is None and pin.value is not None:
        others = trace.find(pin.field, pin.number, salt, renamed=True)
        field = next((one for one in others if holds(pin, one.stored_value(salt, pin.field))), None)
    if field is None:
        return None, None
    value = field.stored_value(salt, pin.field)
    if value not in (pin.value, pin.becomes) and any(
        other.stored_value(salt, pin.field) == pin.value for other in _as_written_elsewhere(field)
    ):
        return field, pin.value
    return field, value


def _as_written_elsewhere(field: Field) -> Iterator[Field]:
    """Yield written text, or one line of it, with the line endings of Linux and of Windows."""
    if type(field.value) is str and field.path[0].key in _WRITTEN_EVENTS:
        plain = field.value.replace("\r\n", "\n").removesuffix("\r")
        for text in (plain, plain.replace("\n", "\r\n"), plain + "\r"):
            yield replace(field, value=text)


def holds(pin: Pin, value: StoredValue | None) -> bool:
    if type(value) is float and type(pin.value) is float:
        room = abs(pin.becomes - pin.value) / _MARGIN if type(pin.becomes) is float else math.inf
        if 0 < abs(value - pin.value) <= min(room, _ROUNDING * abs(pin.value)):
            return True
    return repr(value) == repr(pin.value)  # `==` takes 1 for True.
