"""Reads and writes `replays/gate.lock`.

It is TOML with one table for each scenario, sorted, and one line for each mutant or event. So two
branches that change different entries merge with no conflict.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any

import msgspec

from mregtest.model.errors import UsageError
from mregtest.model.gate.lock import GateLock, GuardedMutant
from mregtest.model.settings import Settings
from mregtest.project.files import check_format, read_text, write_file

LOCK_FORMAT = 1
LOCK_NAME = "gate.lock"

_HEADING = "# `mregtest gate check` runs these scenarios. `mregtest gate update` writes this file."
_ADVICE = "Restore it from version control, or delete it and run `mregtest gate update`."
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_WORLD = re.compile(r"-?\d+:\d+")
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
        check_format(document.pop("format", None), LOCK_FORMAT, path)
        lock = msgspec.convert(document, GateLock, str_keys=True)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} cannot be read: {error}. {_ADVICE}") from error
    for name, entry in lock.entries.items():
        are_worlds = entry.worlds and all(map(_WORLD.fullmatch, entry.worlds))
        if not are_worlds or not entry.stored.keys() <= set(entry.worlds):
            raise UsageError(f"{path} has no valid worlds for {name}. {_ADVICE}")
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
            key = f"stored.{_value(world)}"
            yield f"{key}.hash = {_value(stored.hash)}"
            yield f"{key}.marks = {_value(stored.marks)}"
            for index, line in stored.events.items():
                yield f"{key}.events.{index} = {_value(line)}"
            if not stored.events:
                yield f"{key}.events = {{}}"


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
