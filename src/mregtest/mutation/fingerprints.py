"""Digests of all that a verdict can rest on, each named "kind:name"."""

import ast
import json
import os
import platform
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import Any

from blake3 import blake3

import mregtest
from mregtest.model.settings import Settings
from mregtest.model.world import World
from mregtest.mutation.anatomy import Anatomy, start_of
from mregtest.project.plugins import Plugins
from mregtest.project.store import Store
from mregtest.runtime.axes.environment import world_variables
from mregtest.runtime.places import is_library

_DERIVED = frozenset({".mregtest", "__pycache__", ".git", ".hypothesis"})
_NOT_COLLECTED = (".json", ".html", ".xml", ".sarif", ".zip", ".sha256", ".log", ".out", ".diff")
_HASHED_UP_TO = 32 << 20
# These choose which mutants are judged, or how fast; they never change a verdict.
_IDLE_SETTINGS = ("jobs", "outputs", "fail_under", "scheduler", "no_cache", "budget", "search")
_SELECTING_SETTINGS = ("operators", "since", "shard", "strict", "fresh_world_seed")


def digest(*parts: object) -> str:
    return blake3(ascii(parts).encode()).hexdigest(16)


def _signature(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _content(path: str) -> object:
    try:
        if os.path.getsize(path) > _HASHED_UP_TO or not os.path.isfile(path):
            return os.path.isfile(path) and _signature(path)
        return blake3(Path(path).read_bytes()).hexdigest(16)
    except OSError:
        return None


def _names(folder: str) -> list[str]:
    try:
        return sorted(set(os.listdir(folder)) - _DERIVED)
    except OSError:
        return []


def _files_under(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if name not in _DERIVED
            and not name.endswith("_cache")
            and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
        )
        yield from (os.path.join(parent, name) for name in sorted(files))


def installation_digest(plugins: Plugins) -> str:
    """The interpreter, the installed packages, mregtest itself and the plugins."""
    installed = [
        name
        for entry in sys.path
        if is_library(entry + os.sep)
        for name in _names(entry)
        if name.endswith((".dist-info", ".egg-info", ".pth"))
    ]
    packs = find_spec("mregtest_mutators")
    own = [mregtest.__file__, *([packs.origin] if packs and packs.origin else [])]
    code = [_signature(file) for init in own for file in _files_under(os.path.dirname(init))]
    variables = [
        item
        for item in sorted(os.environ.items())
        if item[0].startswith(("PYTHON", "PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE"))
    ]
    system = sys.version, sys.executable, platform.machine()
    return digest(system, installed, code, variables, plugins.names, _plugin_code(plugins))


def _plugin_code(plugins: Plugins) -> list[object]:
    tops = {getattr(it, "__name__", "").partition(".")[0] for it in plugins.loaded.values()}
    files = {
        file
        for name, module in list(sys.modules.items() if tops else ())
        if isinstance(file := getattr(module, "__file__", None), str)
        and name != "__main__"
        and (name.partition(".")[0] in tops or not is_library(file))
    }
    return [_content(file) for file in sorted(files)]


def settings_digest(settings: Settings, *, selection: bool) -> str:
    left_out = _IDLE_SETTINGS if selection else _IDLE_SETTINGS + _SELECTING_SETTINGS
    return digest([item for item in asdict(settings).items() if item[0] not in left_out])


class Fingerprints:
    """The code under audit is read once, at the start. Other things are read when first asked."""

    def __init__(self, settings: Settings, audited: dict[str, str]) -> None:
        self._settings = settings
        self._audited = audited
        self._bytes = {shown: Path(file).read_bytes() for file, shown in audited.items()}
        self._reports = set(settings.outputs.values())
        self._set_by_worlds = world_variables(World(0, 0), "", command=False).keys()
        self._real_path = cache(os.path.realpath)
        self.of = cache(self._of)
        self.anatomy = cache(self._anatomy)
        self._parts = cache(self._split)

    def of_all(self, names: Iterable[str]) -> str:
        return digest([(name, self.of(name)) for name in sorted(names)])

    def is_audited(self, name: str) -> bool:
        return name.startswith("file:") and self._real_path(name[5:]) in self._audited

    def is_current(self) -> bool:
        """False if the code under audit has been edited since."""
        contents = ((_content(file), self._bytes[shown]) for file, shown in self._audited.items())
        return all(now == blake3(data).hexdigest(16) for now, data in contents)

    def _of(self, name: str) -> object:
        kind, _, what = name.partition(":")
        match kind:
            case "file":
                return _signature(what) if is_library(what) else _content(what)
            case "exists":
                return os.path.isfile(what), os.path.isdir(what)
            case "folder":
                return _names(what)
            case "modules":  # A folder as pytest or the import system looks through it.
                return [it for it in _names(what) if self._may_be_collected(what, it)]
            case "variable":
                return None if what in self._set_by_worlds else digest(os.environ.get(what))
            case "variables":
                return digest([(it, self.of(f"variable:{it}")) for it in sorted(os.environ)])
            case "tree":
                files = _files_under(str(self._settings.root))
                return digest([(it, _content(it)) for it in files if it not in self._reports])
            case "outline":
                return digest([self._parts(shown).get("") for shown in sorted(self._bytes)])
            case "code" if what:
                shown, _, function = what.rpartition("::")
                return self._parts(shown).get(function) if shown in self._bytes else None
        return digest(sorted(self._bytes.items()))

    def _may_be_collected(self, folder: str, name: str) -> bool:
        path = os.path.join(folder, name)
        ours = path in self._reports or path == str(self._settings.replays_folder)
        return not (ours or name.startswith(".") or name.endswith(_NOT_COLLECTED))

    def _anatomy(self, shown: str) -> Anatomy:
        return Anatomy(shown, decode_source(self._bytes[shown]))

    def _split(self, shown: str) -> dict[str, str]:
        """A digest for each function's body, and under "" one for all the rest of the file."""
        try:
            anatomy = self.anatomy(shown)
        except (SyntaxError, ValueError, RecursionError):
            return {"": digest(self._bytes[shown])}
        outline: list[str | None] = list(anatomy.lines)
        bodies: dict[str, list[str]] = defaultdict(list)
        for unit in anatomy.units:
            first, last = unit.lines
            bodies[unit.probe.rpartition("::")[2]] += anatomy.lines[first - 1 : last]
            # A docstring stays in the outline, since it can be read without calling its function.
            statements = unit.node.body[ast.get_docstring(unit.node, clean=False) is not None :]
            line, column = start_of(statements[0]) if statements else (last + 1, 0)
            if line <= last and not anatomy.lines[line - 1][:column].strip():
                outline[line - 1 : last] = [None] * (last - line + 1)
        return {"": digest([it for it in outline if it is not None])} | {
            name: digest(lines) for name, lines in bodies.items()
        }


class Memory:
    """A value is stored with the names of what it rests on, and their digest at that time."""

    def __init__(self, store: Store, fingerprints: Fingerprints) -> None:
        self._store = store
        self.fingerprints = fingerprints

    def recall(self, key: str) -> Any:
        if (stored := self._store.get(key)) is None:
            return None
        rests_on, then, value = json.loads(stored)
        return value if self.fingerprints.of_all(rests_on) == then else None

    def remember(self, key: str, rests_on: Iterable[str], value: object) -> None:
        names = sorted(rests_on)
        self._store.put(key, json.dumps([names, self.fingerprints.of_all(names), value]).encode())
