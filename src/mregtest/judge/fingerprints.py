"""Digests of the installation, the environment and the settings that a run depends on."""

import json
import os
import platform
import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib.machinery import all_suffixes
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import urlsplit

from blake3 import blake3

from mregtest._version import __version__
from mregtest.engine.copy.project_copy import ProjectCopy
from mregtest.interpreter.library_files import is_library
from mregtest.project.settings import Settings
from mregtest.worlds.environment import world_variables
from mregtest.worlds.world import World

# These choose which mutants are judged, or how fast. They never change the result of a trial.
_IRRELEVANT_SETTINGS = frozenset(
    {"jobs", "outputs", "fail_under", "scheduler", "no_cache", "budget", "search"}
    | {"operators", "since", "shard", "strict", "full_baseline", "fresh_world_seed", "python"}
)
# These differ from one shell, login or CI job to the next. docs/cache.md lists them too.
_NOISY_VARIABLES = frozenset(
    {"_", "OLDPWD", "PWD", "SHLVL", "WINDOWID", "TERM_SESSION_ID", "TMUX", "TMUX_PANE"}
    | {"INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "PYTEST_CURRENT_TEST"}
    | {"GITHUB_SHA", "GITHUB_WORKFLOW_SHA", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH"}
    | {"GITHUB_STATE", "GITHUB_STEP_SUMMARY", "RUNNER_NAME", "RUNNER_TRACKING_ID"}
)
_NOISY_PREFIXES = ("SSH_", "XDG_SESSION_", "GITHUB_RUN_")


def digest(*parts: object) -> str:
    """Return a hash of values whose `repr` is the same in every process."""
    return blake3(ascii(parts).encode()).hexdigest(16)


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def settings_digest(settings: Settings) -> str:
    """Return a digest of the settings that can change the result of a trial."""
    return digest(
        [item for item in asdict(settings).items() if item[0] not in _IRRELEVANT_SETTINGS]
    )


def files_digest(copy: ProjectCopy, apart_from: Container[str]) -> str:
    """Return a digest of the project's files at the start: by content, or else by size and time."""

    def version(path: str) -> object:
        with suppress(OSError):
            if path not in copy.linked_files:
                return blake3(copy.at_start(path).read_bytes()).digest()
        return copy.versions[path]

    return digest([(path, version(path)) for path in copy.versions if path not in apart_from])


def environment_digest() -> str:
    """Return a digest of the environment variables, less noise and those that worlds set."""
    ignored = _NOISY_VARIABLES.union(world_variables(World(0, 0), "", command=False))
    return digest(
        [
            (name, value)
            for name, value in sorted(os.environ.items())
            if name not in ignored and not name.startswith(_NOISY_PREFIXES)
        ]
    )


def installation_digest(root: Path, plugins: Iterable[object]) -> str:
    """Return a digest of Python and of all code outside the project that a test can import.

    An installed distribution is known by its list of file hashes. Code that can be edited in
    place has no such list, so each of its files is known by its size and time.
    """
    installed = list(distributions())
    records = sorted(digest(found.read_text("RECORD") or found.version) for found in installed)
    folders = {
        *(Path(entry) for entry in sys.path if not is_library(os.path.join(entry, ""))),
        *filter(None, map(_editable_folder, installed)),
    }
    root = root.resolve()
    files = {file for folder in folders for file in _modules_under(folder.resolve(), root)}
    for plugin in plugins:
        file = getattr(plugin, "__file__", None)
        if file and not is_library(file) and not Path(file).resolve().is_relative_to(root):
            files.add(Path(file))
    editable = [(file, _size_and_time(file)) for file in sorted(files)]
    return digest(__version__, sys.version, sys.executable, platform.machine(), records, editable)


def _editable_folder(distribution: Distribution) -> Path | None:
    """Return the source folder of a distribution that was installed with `pip install -e`."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin.get("dir_info", {}).get("editable"):
        return None
    from urllib.request import url2pathname  # It is slow to import, and seldom needed.

    return Path(url2pathname(urlsplit(origin["url"]).path))


def _modules_under(folder: Path, root: Path) -> Iterator[Path]:
    """Yield the files that can be imported from `folder`, apart from those of the project."""
    suffixes = tuple(all_suffixes())
    for parent, subfolders, names in os.walk(folder):
        if Path(parent).is_relative_to(root):
            subfolders.clear()
            continue
        subfolders[:] = [
            name for name in subfolders if name.isidentifier() and name != "__pycache__"
        ]
        yield from (Path(parent, name) for name in names if name.endswith(suffixes))
