"""Reads and writes `replays/gate.lock`.

It is TOML with one table for each scenario, sorted, and one line for each mutant or field. So two
branches that change different entries merge with no conflict.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import MISSING, asdict, fields, replace
from pathlib import Path
from typing import Any

import msgspec

from mregtest.model.errors import UsageError
from mregtest.model.gate.lock import GateLock, GuardedMutant
from mregtest.model.gate.stored_fields import fields_in, salt_for, stored_trace
from mregtest.model.settings import Settings
from mregtest.project.files import check_format, read_text, write_file

LOCK_FORMAT = 3
LOCK_NAME = "gate.lock"

_HEADING = "# `mregtest gate check` runs these scenarios. `mregtest gate update` writes this file."
_ADVICE = "Restore it from version control, or delete it and run `mregtest gate update`."
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_WORLD = re.compile(r"-?\d+:\d+")
_PATH = re.compile(r"[0-9]{1,18} ")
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
        lock = _from_format_one(document) if version == 1 else msgspec.convert(document, GateLock)
    except (ValueError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} cannot be read: {error}. {_ADVICE}") from error
    for name, entry in lock.entries.items():
        are_worlds = entry.worlds and all(map(_WORLD.fullmatch, entry.worlds))
        if not are_worlds or not entry.stored.keys() <= set(entry.worlds):
            raise UsageError(f"{path} has no valid worlds for {name}. {_ADVICE}")
        if not all(_PATH.match(key) for stored in entry.stored.values() for key in stored.fields):
            raise UsageError(f"{path} has a field with no valid path for {name}. {_ADVICE}")
    return lock


class _TraceInFormatOne(msgspec.Struct):
    """The plain hash of a trace, and some of its lines by their index."""

    hash: str
    events: dict[int, str]
    marks: str = ""  # Checksums, which only a trace that is not stored whole has.


def _from_format_one(document: dict[str, Any]) -> GateLock:
    """Return a lock of format 1 with its events turned into fields, and its hashes into digests."""
    tables = msgspec.convert(document.get("entries", {}), dict[str, dict[str, Any]])
    bare = {name: {**table, "stored": {}} for name, table in tables.items()}
    lock = msgspec.convert({**document, "entries": bare}, GateLock)
    for name, entry in lock.entries.items():
        traces = tables[name].get("stored", {})
        for world, old in msgspec.convert(
            traces, dict[str, _TraceInFormatOne], str_keys=True
        ).items():
            lines = [(abs(index), line.encode()) for index, line in old.events.items()]
            kept = list(fields_in(lines, entry.kind))
            stored = stored_trace(old.hash, kept, salt_for(name, world), wanted=kept)
            entry.stored[world] = replace(stored, has_all_fields=not old.marks)
    return lock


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


def _assignments(record: Any, *, apart_from: str) -> Iterator[str]:
    """Yield a line for each field of a dataclass that does not have its default."""
    for field in fields(record):
        value = getattr(record, field.name)
        if field.name != apart_from and (field.default is MISSING or value != field.default):
            yield f"{field.name} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, GuardedMutant):
        pairs = (f"{name} = {_value(text)}" for name, text in asdict(value).items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, tuple):
        if value and isinstance(value[0], GuardedMutant):
            return "[\n" + "".join(f"  {_value(mutant)},\n" for mutant in sorted(value)) + "]"
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and '"' in value and not _CONTROL_OR_QUOTE.search(value):
        return f"'{value}'"  # JSON is easier to read with no escapes.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
