"""Loads settings from `[tool.mregtest]` and from the command line, which takes precedence."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from mregtest._errors import UsageError, nearest
from mregtest.interpreter.plugin_imports import is_file_plugin
from mregtest.project import values
from mregtest.project.pyproject import find_root, lookup, read_pyproject
from mregtest.project.report_formats import REPORT_FORMATS
from mregtest.project.settings import Command, Settings

logger = logging.getLogger(__name__)

_T = TypeVar("_T")


def _globs(value: object) -> tuple[str, ...]:
    """Check a list of glob patterns, each of which must stay inside the project."""
    patterns = values.texts(value)
    for pattern in patterns:
        path = PureWindowsPath(pattern)
        if path.anchor or ".." in path.parts or not path.parts:
            raise ValueError(f"must name paths inside the project, not {pattern!r}.")
    return patterns


# The check for each field of Settings. Its config key and flag are the same name with hyphens.
_CHECKS: dict[str, Callable[[object], Any]] = {
    "packages": values.texts,
    "scenarios": values.texts,
    "plugins": values.texts,
    "replays": values.text,
    "writable": values.texts,
    "runs": values.whole(1),
    "min_runs": values.whole(1),
    "seed": values.whole(),
    "world_seed": values.whole(),
    "world": values.world,
    "fresh_world_seed": values.whole(),
    "pin": values.names,
    "live": values.names,
    "ignore": values.patterns,
    "python": values.text,
    "jobs": values.whole(1),
    "isolation": values.isolation,
    "operators": values.names,
    "oracle": values.one_of("trace", "assertions"),
    "since": values.text,
    "shard": values.shard,
    "scheduler": values.address,
    "ship": _globs,
    "search": values.switch,
    "fail_under": values.percent,
    "full_baseline": values.switch,
    "strict": values.switch,
    "no_cache": values.switch,
    "reference": values.switch,
    "budget": values.duration,
    "step_limit": values.whole(1),
    "time_limit": values.duration,
    "memory_limit": values.whole(1),
    "timeout": values.duration,
}
_ALIASES = {
    "package": "packages",
    "paths": "packages",
    "scenario": "scenarios",
    "plugin": "plugins",
}
_FIELDS = {name.replace("_", "-"): name for name in _CHECKS} | _ALIASES
del _FIELDS["fresh-world-seed"]  # A seed in the config would be the same in every audit.
del _FIELDS["python"]  # Its path differs from one machine to the next.
_FLAGS_ONLY = ("fresh-world-seed", "python", "packet", "key", "list", "output")
_COMMAND_CHECKS: dict[str, Callable[[object], tuple[str, ...]]] = {
    "run": values.command_line,
    "output": values.texts,
    "ignore": values.patterns,
    "pin": values.names,
}


def load_settings(start: Path, overrides: Mapping[str, object]) -> Settings:
    """Return the settings of the project that holds the folder `start`.

    `overrides` holds the command line's raw values by field. None, False and empty values count as
    not given. Plugins, `ignore`, `pin` and `live` add to the config, and other values replace it.
    """
    root = find_root(start)
    logger.info("the project's root is %s", root)
    configured = _from_config(root)
    for name in configured.keys() & {"runs", "seed"}:
        configured[f"default_{name}"] = configured.pop(name)
    given = _from_command_line(start.resolve(), overrides)
    defaults = {"jobs": _usable_cpus(), "isolation": "fork" if sys.platform == "linux" else "spawn"}
    merged: dict[str, Any] = {**defaults, **configured, **given}
    merged["outputs"] = configured["outputs"] | given["outputs"]
    for name in ("plugins", "ignore"):
        merged[name] = _joined(configured.get(name, ()), given.get(name, ()))
    for name, opposite in (("pin", "live"), ("live", "pin")):
        kept = [axis for axis in configured.get(name, ()) if axis not in given.get(opposite, ())]
        merged[name] = _joined(kept, given.get(name, ()))
    for axis in merged["pin"]:
        if axis in merged["live"]:
            raise UsageError(f"the axis {axis!r} is both pinned and live. Choose one.")
    merged["writable"] = tuple(_writable(root, path) for path in merged.get("writable", ()))
    return Settings(root=root, **merged)


def _writable(root: Path, written: str) -> str:
    path = os.path.realpath(root / os.path.expanduser(written))
    if root.is_relative_to(path):
        raise UsageError(
            f"`writable` lists {written!r}, which holds the project itself. Name only the files "
            "or folders that runs must change."
        )
    return path


def _usable_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _joined(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    """Return the names of both lists in order, without repeats."""
    return tuple(dict.fromkeys([*first, *second]))


def _checked(name: str, check: Callable[[object], _T], value: object) -> _T:
    """Return `check(value)`, or raise a `UsageError` that names the setting."""
    try:
        return check(value)
    except ValueError as error:
        raise UsageError(f"{name} {error}") from None


def _is_given(value: object) -> bool:
    """Return True for a value that the user gave, which may be the number 0."""
    return bool(value) or type(value) in (int, float)


def _from_command_line(cwd: Path, overrides: Mapping[str, object]) -> dict[str, Any]:
    """Return the checked values of the flags, with paths resolved against `cwd`."""
    raw: dict[str, Any] = {name: value for name, value in overrides.items() if _is_given(value)}
    raw |= {flag: path for flag, path in raw.pop("outputs", {}).items() if path}
    given: dict[str, Any] = {"outputs": {}}
    for name, value in raw.items():
        flag = "--" + (name[:-1] if name in ("plugins", "scenarios") else name.replace("_", "-"))
        if name in REPORT_FORMATS:
            given["outputs"][name] = str(cwd / _checked(flag, values.text, value))
        else:
            given[name] = _checked(flag, _CHECKS[name], value)
    if "python" in given and (cwd / given["python"]).exists():
        given["python"] = os.path.abspath(cwd / given["python"])
    plugins = given.get("plugins", ())
    given["plugins"] = [str(cwd / name) if is_file_plugin(name) else name for name in plugins]
    return given


def _from_config(root: Path) -> dict[str, Any]:
    """Return the checked values of `[tool.mregtest]`, by field."""
    path = root / "pyproject.toml"
    where = f"[tool.mregtest] in {path}"
    configured: dict[str, Any] = {"outputs": {}}
    for key, value in _table(where, _own_table(read_pyproject(root), path)).items():
        name = f"{key!r} of {where}"
        if key == "commands":
            commands = _table(name, value).items()
            configured[key] = {title: _command(title, entry, path) for title, entry in commands}
        elif key in REPORT_FORMATS:
            configured["outputs"][key] = str(root / _checked(name, values.text, value))
        elif field := _FIELDS.get(key):
            checked = _checked(name, _CHECKS[field], value)
            is_repeated = field in configured  # A field can be given twice through an alias.
            configured[field] = _joined(configured[field], checked) if is_repeated else checked
        elif key in _FLAGS_ONLY:
            raise UsageError(f"{name} cannot be configured. Give --{key} on the command line.")
        else:
            known = [*_FIELDS, *REPORT_FORMATS, "commands"]
            hint = nearest(key.lower(), known) or " docs/config.md lists the keys."
            raise UsageError(f"{where} has the unknown key {key!r}.{hint}")
    return configured


def _own_table(document: dict[str, Any], path: Path) -> object:
    """Return `[tool.mregtest]` or an empty table, and refuse a header that misspells it."""
    if (table := lookup(document, "tool.mregtest")) is not None:
        return table
    headers = [
        f"{outer}.{inner}" if outer.lower().startswith("tool") else outer
        for outer, tables in document.items()
        if isinstance(tables, dict)
        for inner in tables
    ]
    for header in headers:
        name = header.rpartition(".")[2].lower()
        # Other tools own the tables beside ours, so only a near misspelling counts.
        if name.startswith("m") and _is_close(name, "mregtest"):
            raise UsageError(f"{path} has a table [{header}]. Did you mean [tool.mregtest]?")
    return {}


def _is_close(name: str, wanted: str) -> bool:
    from difflib import SequenceMatcher  # Imported late, since few configs get this far.

    return SequenceMatcher(None, name, wanted).ratio() > 0.85


def _table(name: str, value: object) -> dict[str, Any]:
    """Return `value`, or raise `UsageError` if it is not a TOML table."""
    if not isinstance(value, dict):
        raise UsageError(f"{name} must be a table, not {value!r}. docs/config.md has examples.")
    return value


def _command(title: str, entry: object, path: Path) -> Command:
    """Return the command that one entry of `[tool.mregtest.commands]` describes."""
    where = f"[tool.mregtest.commands.{title}] in {path}"
    table = _table(where, {"run": entry} if isinstance(entry, str | list) else entry)
    checked = {}
    for key, value in table.items():
        if key not in _COMMAND_CHECKS:
            raise UsageError(f"{where} has the unknown key {key!r}.{nearest(key, _COMMAND_CHECKS)}")
        checked[key] = _checked(f"{key!r} of {where}", _COMMAND_CHECKS[key], value)
    if "run" not in checked:
        raise UsageError(f"{where} has no command. Add one, such as run = ['python', 'build.py'].")
    return Command(argv=checked.pop("run"), **checked)
