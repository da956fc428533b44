"""The results of the `cassettes` commands."""

from collections.abc import Sequence
from dataclasses import dataclass, field

SOUND_STATUSES = frozenset({"ok", "recorded", "unchanged", "removed"})


@dataclass(frozen=True)
class CassetteEntry:
    """One cassette's status, the scenarios that use it, and lines that explain the status."""

    name: str
    status: str
    scenarios: Sequence[str] = ()
    details: Sequence[str] = ()


@dataclass(frozen=True)
class CassetteReport:
    """The result of one command, with an entry for each cassette."""

    cassettes: list[CassetteEntry]
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return int(any(entry.status not in SOUND_STATUSES for entry in self.cassettes))
