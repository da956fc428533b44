"""The cassettes of a project, and the lock that holds their digests."""

import json
import re
from functools import lru_cache
from pathlib import Path

from blake3 import blake3

from mregtest.model.errors import UsageError
from mregtest.runtime import real
from mregtest.runtime.cassettes.exchanges import Exchange

CASSETTE_FORMAT = LOCK_FORMAT = 1
SUFFIX = ".json"

Takes = dict[str, list[Exchange]]  # What each scenario that uses a cassette asked and was told.

_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*")
_LOCK_HEADING = re.compile(r"mregtest cassettes (\d+)")
_LOCK_ENTRY = re.compile(r"([0-9a-f]{64})  (\S.*)")


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a cassette. Use letters, digits, '_', '.' and '-', "
            "with '/' between folders."
        )


def digest_of(content: bytes) -> str:
    return blake3(content).hexdigest()


def cassette_content(takes: Takes) -> bytes:
    scenarios = {name: [it.stored() for it in takes[name]] for name in sorted(takes)}
    document = {"format": CASSETTE_FORMAT, "scenarios": scenarios}
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")


def lock_content(digests: dict[str, str]) -> bytes:
    entries = [f"{digests[name]}  {name}\n" for name in sorted(digests)]
    return "".join([f"mregtest cassettes {LOCK_FORMAT}\n", *entries]).encode()


def _read(path: Path) -> bytes | None:
    """Line ends are those of the repository, whatever a checkout made of them."""
    try:
        with real.open(path, "rb") as file:
            return file.read().replace(b"\r\n", b"\n")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from error


def _refuse_newer(found: int, supported: int, path: Path) -> None:
    if found > supported:
        raise UsageError(
            f"{path} is from a newer mregtest: it has format {found}, and this version reads up "
            f"to {supported}. Upgrade mregtest."
        )


@lru_cache(maxsize=8)
def takes_in(content: bytes, path: Path) -> Takes:
    try:
        document = json.loads(content)
        _refuse_newer(document["format"], CASSETTE_FORMAT, path)
        scenarios = document["scenarios"].items()
        return {name: [Exchange.restore(it) for it in take] for name, take in scenarios}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path} is not a cassette that mregtest wrote. Delete it, and run "
            "`mregtest cassettes record`."
        ) from error


def take_of(takes: Takes, scenario: str) -> list[Exchange]:
    """A scenario that was renamed, or that borrows a cassette, may use all of it."""
    return takes.get(scenario, [exchange for take in takes.values() for exchange in take])


class CassetteStore:
    def __init__(self, replays: Path) -> None:
        self.folder = replays / "cassettes"
        self.lock = replays / "cassettes.lock"

    def path(self, name: str) -> Path:
        return self.folder / f"{name}{SUFFIX}"

    def content(self, name: str) -> bytes | None:
        return _read(self.path(name))

    def listed(self) -> dict[str, str]:
        """The digest that the lock has for each cassette."""
        content = _read(self.lock)
        if content is None:
            return {}
        heading, *lines = content.decode("utf-8-sig", "replace").strip().split("\n")
        if version := _LOCK_HEADING.fullmatch(heading):
            _refuse_newer(int(version[1]), LOCK_FORMAT, self.lock)
        entries = [_LOCK_ENTRY.fullmatch(line) for line in lines]
        if not all([version, *entries]):
            number = [version, *entries].index(None) + 1
            raise UsageError(
                f"{self.lock} is damaged at line {number}. Mend or restore it, or delete it and "
                "run `mregtest cassettes record`."
            )
        return {entry[2]: entry[1] for entry in entries if entry}

    def intact(self, name: str, command: str) -> bytes:
        """The content of a cassette that is as it was recorded. `command` records it again."""
        content, listed = self.content(name), self.listed()
        if fault := fault_of(content, listed.get(name)):
            advice = "Record it" if content is None and name not in listed else _RESTORE
            raise UsageError(f"the cassette {name!r} {_FAULTS[fault]}. {advice}: {command}")
        assert content is not None
        return content


_RESTORE = "Restore it from version control, or record it again"
_FAULTS = {
    "missing": "is missing",
    "unlisted": "is unlisted: cassettes.lock has no digest for it",
    "edited": "was edited: its digest is not the one in cassettes.lock",
}


def fault_of(content: bytes | None, digest: str | None) -> str | None:
    if content is None:
        return "missing"
    if digest is None:
        return "unlisted"
    return None if digest_of(content) == digest else "edited"
