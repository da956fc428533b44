"""Reads and compares a scenario's constants, which are the first event of its trace."""

import json
from collections.abc import Iterable

_OPENING = b'["constants",'


def constants_in(trace: Iterable[bytes]) -> dict[str, str]:
    """Return the JSON text of each constant, by its name."""
    first = next(iter(trace), b"")
    payload = json.loads(first)[1] if first.startswith(_OPENING) else {}
    return {name: json.dumps(value, ensure_ascii=False) for name, value in payload.items()}


def drifted_constants(expected: Iterable[bytes], actual: Iterable[bytes]) -> str | None:
    """Return the start of a sentence that names the constants which differ, or None."""
    old, new = constants_in(expected), constants_in(actual)
    names = [repr(name) for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
    noun = "constants" if len(names) > 1 else "constant"
    return f"The {noun} {', '.join(names)} drifted" if names else None
