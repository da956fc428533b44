"""Finds the project's root and reads its `pyproject.toml`."""

import tomllib
from pathlib import Path
from typing import Any

from mregtest._errors import UsageError
from mregtest.project.files import read_text

_PYTEST_CONFIGS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
_ROOT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", ".git", *_PYTEST_CONFIGS)


def find_root(start: Path) -> Path:
    """Return the nearest folder at or above `start` that has a project file, or else `start`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if any((folder / marker).exists() for marker in _ROOT_MARKERS):
            return folder
    return start


def read_pyproject(root: Path) -> dict[str, Any]:
    """Return the content of `pyproject.toml`, which is empty if there is no such file."""
    path = root / "pyproject.toml"
    if not path.exists():
        return {}
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Mend it and run again.") from error


def lookup(table: object, dotted: str) -> Any:
    """Return the value at a dotted key in nested tables, or None."""
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table
