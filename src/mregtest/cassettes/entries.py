"""What the commands say about each cassette."""

from collections.abc import Sequence
from dataclasses import dataclass, field

SOUND_STATUSES = frozenset({"ok", "recorded", "unchanged", "removed"})


@dataclass(frozen=True)
class CassetteEntry:
    name: str
    status: str
    scenarios: Sequence[str] = ()
    details: Sequence[str] = ()


@dataclass(frozen=True)
class CassetteReport:
    cassettes: list[CassetteEntry]
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return int(any(entry.status not in SOUND_STATUSES for entry in self.cassettes))
