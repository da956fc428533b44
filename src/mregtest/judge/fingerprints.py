"""Digests of the files and the settings that a run depends on."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict

from blake3 import blake3

from mregtest.engine.copy.project_copy import ProjectCopy
from mregtest.project.settings import Settings

# These choose which mutants are judged, or how fast. They never change the result of a trial.
_IRRELEVANT_SETTINGS = frozenset(
    {"jobs", "outputs", "fail_under", "scheduler", "no_cache", "budget", "search"}
    | {"operators", "since", "shard", "strict", "full_baseline", "fresh_world_seed", "python"}
)


def digest(*parts: object) -> str:
    """Return a hash of values whose `repr` is the same in every process."""
    return blake3(ascii(parts).encode()).hexdigest(16)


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
