"""Reads and writes `replays/gate.lock`.

It is TOML with one table for each scenario, sorted, and one line for each mutant. So two
branches that change different entries merge with no conflict.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any

import msgspec

from mregtest._errors import UsageError
from mregtest.gate.fields import TraceFields, digest_of, leaves, salt_for, segments_of
from mregtest.gate.lock import GateEntry, GateLock, GuardedMutant, StoredTrace
from mregtest.project.files import check_format, read_text, write_file
from mregtest.project.settings import Settings
from mregtest.worker.protocol.source import Kind

LOCK_FORMAT = 4
LOCK_NAME = "gate.lock"

_HEADING = "# `mregtest gate check` runs these scenarios. `mregtest gate update` writes this file."
_ADVICE = "Restore it from version control, or delete it and run `mregtest gate update`."
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_WORLD = re.compile(r"-?\d+:\d+")
_EVENT = re.compile(r"[0-9]{1,18} ")
_LINES = re.compile(r"([0-9]{1,6}:\w+)?")
_CONTROL_OR_QUOTE = re.compile(r"['\x00-\x1f\x7f]")


def lock_path(settings: Settings) -> Path:
    return settings.replays_folder / LOCK_NAME


def read_lock(settings: Settings) -> GateLock | None:
    """Return the project's lock, or None if it has none."""
    path = lock_path(settings)
    if not path.exists():
        return None
    text = read_text(path)
    if _CONFLICT.search(text):
        raise UsageError(
            f"{path} has a merge conflict. Keep either side, and run `mregtest gate update`."
        )
    try:
        document = tomllib.loads(text)
        check_format(version := document.pop("format", None), LOCK_FORMAT, path)
        if version < LOCK_FORMAT:
            tables = msgspec.convert(document.get("entries", {}), dict[str, dict[str, Any]])
            document["entries"] = {name: _migrated(name, tables[name], version) for name in tables}
        lock = msgspec.convert(document, GateLock)
    except (ValueError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} cannot be read: {error}. {_ADVICE}") from error
    for name, entry in lock.entries.items():
        if fault := _fault_in(entry):
            raise UsageError(f"{path} has {fault} for {name}. {_ADVICE}")
    return lock


def _fault_in(entry: GateEntry) -> str | None:
    used = {*entry.stored, *(guard.world for guard in entry.guards if guard.world)}
    if not (entry.worlds and all(map(_WORLD.fullmatch, entry.worlds)) and used <= {*entry.worlds}):
        return "no valid worlds"
    keys = [key for stored in entry.stored.values() for key in stored.fields]
    paths = [key.partition(" ")[2] if _EVENT.match(key) else "" for key in keys]
    if not all(map(segments_of, [*paths, *(one.pin.field for one in entry.guards if one.pin)])):
        return "a field with no valid path"
    is_valid = all(_LINES.fullmatch(guard.lines) for guard in entry.guards)
    return None if is_valid else "a mutant with no valid `lines`"


def _migrated(name: str, table: dict[str, Any], version: int) -> dict[str, Any]:
    """Return an entry of an earlier format, with all that this format left unsaid."""
    table = {"trace_format": 2, "samples": False, "pin": [], **table}
    varies, kind = table.pop("varies", False), table.get("kind", "test")
    table["guards"] = [{**guard, "compares": not varies} for guard in table.get("guards", ())]
    table["pin"] = [*dict.fromkeys([*table["pin"], "state"] if varies else table["pin"])]
    table["may_fail"] = kind == "command" and "stored" in table
    if version == 1:
        traces = msgspec.convert(
            table.get("stored", {}), dict[str, _TraceInFormatOne], str_keys=True
        )
        table["stored"] = {
            world: msgspec.to_builtins(old.stored(kind, salt_for(name, world)))
            for world, old in traces.items()
        }
    return table


class _TraceInFormatOne(msgspec.Struct):
    """The plain hash of a trace, and some of its lines by their index."""

    hash: str
    events: dict[int, str]
    marks: str = ""  # Checksums, which only a trace that is not stored whole has.

    def stored(self, kind: Kind, salt: str) -> StoredTrace:
        """Return it with its events turned into fields, and its hash into a digest."""
        trace = TraceFields((line.encode() for line in self.events.values()), kind)
        values = {
            key: field.stored_value(salt, key)
            for position, index in enumerate(self.events)
            for field in leaves(trace.event(position))
            for key in [f"{abs(index)} {field.stored_path(salt)}"]
        }
        digest = digest_of(self.hash, salt, 16)
        return StoredTrace(salt=salt, hash=digest, has_all_fields=not self.marks, fields=values)


def write_lock(settings: Settings, lock: GateLock) -> None:
    write_file(lock_path(settings), "\n".join(_lines(lock)) + "\n")


def _lines(lock: GateLock) -> Iterator[str]:
    yield _HEADING
    yield f"format = {LOCK_FORMAT}"
    yield from _assignments(lock, apart_from="entries")
    for name, entry in sorted(lock.entries.items()):
        table = f"entries.{_value(name)}"
        yield f"\n[{table}]"
        yield from _assignments(entry, apart_from="stored")
        for world, stored in sorted(entry.stored.items()):
            yield f"[{table}.stored.{_value(world)}]"
            yield from _assignments(stored, apart_from="fields")
            for path, value in stored.fields.items():
                yield f"fields.{_value(path)} = {_value(value)}"


def _assignments(record: Any, *, apart_from: str = "") -> Iterator[str]:
    """Yield a line for each field of a dataclass that does not have its default."""
    for field in fields(record):
        value = getattr(record, field.name)
        if field.name != apart_from and (field.default is MISSING or value != field.default):
            yield f"{field.name} = {_value(value)}"


def _value(value: Any) -> str:
    if is_dataclass(value):
        return f"{{ {', '.join(_assignments(value))} }}"
    if isinstance(value, tuple):
        if value and isinstance(value[0], GuardedMutant):
            mutants = sorted(value, key=lambda mutant: (mutant.place, mutant.id))
            return "[\n" + "".join(f"  {_value(mutant)},\n" for mutant in mutants) + "]"
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and '"' in value and not _CONTROL_OR_QUOTE.search(value):
        return f"'{value}'"  # JSON is easier to read with no escapes.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
