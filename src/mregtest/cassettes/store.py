"""Reads and formats the cassettes of a project, and the lock that holds their digests."""

import json
import re
from functools import lru_cache
from pathlib import Path

from blake3 import blake3

from mregtest._errors import UsageError
from mregtest.cassettes.exchanges import Exchange
from mregtest.interpreter import real

CASSETTE_FORMAT = LOCK_FORMAT = 1
SUFFIX = ".json"

# The content of a cassette: the exchanges of each scenario that uses it.
ExchangesByScenario = dict[str, list[Exchange]]

_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*")
_LOCK_HEADING = re.compile(r"mregtest cassettes (\d+)")
_LOCK_ENTRY = re.compile(r"([0-9a-f]{64})  (\S.*)")


def check_name(name: str) -> None:
    """Raise UsageError unless `name` is a plain relative path, and so stays in the folder."""
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a cassette. Use letters, digits, '_', '.' and '-', "
            "with '/' between folders."
        )


def digest_of(content: bytes) -> str:
    return blake3(content).hexdigest()


def cassette_content(recorded: ExchangesByScenario) -> bytes:
    scenarios = {
        name: [exchange.stored() for exchange in recorded[name]] for name in sorted(recorded)
    }
    document = {"format": CASSETTE_FORMAT, "scenarios": scenarios}
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")


def lock_content(digests: dict[str, str]) -> bytes:
    entries = [f"{digests[name]}  {name}\n" for name in sorted(digests)]
    return "".join([f"mregtest cassettes {LOCK_FORMAT}\n", *entries]).encode()


def _read(path: Path) -> bytes | None:
    """Return a file's bytes, or None if it does not exist.

    Line ends become LF, so that a checkout which converts them does not change a digest.
    """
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
def parse_cassette(content: bytes, path: Path) -> ExchangesByScenario:
    """Parse a cassette. `path` is only for error messages."""
    try:
        document = json.loads(content)
        _refuse_newer(document["format"], CASSETTE_FORMAT, path)
        scenarios = document["scenarios"].items()
        return {name: list(map(Exchange.restore, stored)) for name, stored in scenarios}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path} is not a cassette that mregtest wrote. Delete it, and run "
            "`mregtest cassettes record`."
        ) from error


def exchanges_for(recorded: ExchangesByScenario, scenario: str) -> list[Exchange]:
    """Return the exchanges that a scenario may play.

    A scenario that the cassette does not name, such as one that was renamed, may play them all.
    """
    if scenario in recorded:
        return recorded[scenario]
    return [exchange for exchanges in recorded.values() for exchange in exchanges]


class CassetteStore:
    """The cassette files and the lock in a project's replays folder."""

    def __init__(self, replays: Path) -> None:
        self.folder = replays / "cassettes"
        self.lock = replays / "cassettes.lock"

    def path(self, name: str) -> Path:
        return self.folder / f"{name}{SUFFIX}"

    def content(self, name: str) -> bytes | None:
        return _read(self.path(name))

    def listed(self) -> dict[str, str]:
        """Return the digest that the lock has for each cassette."""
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
        """Return a cassette's content, or raise UsageError unless it matches the lock.

        `command` is the one that records it again, for the error message.
        """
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
    """Return "missing", "unlisted" or "edited", or None if the content has this digest."""
    if content is None:
        return "missing"
    if digest is None:
        return "unlisted"
    return None if digest_of(content) == digest else "edited"
