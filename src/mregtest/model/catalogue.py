"""What the source alone tells: the operators on offer, and the hazards that a scan finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OperatorPage:
    name: str
    owner: str  # A built-in pack, or a plugin.
    description: str
    axes: tuple[str, ...] | None
    examples: dict[str, tuple[str, ...]]


@dataclass(frozen=True, kw_only=True)
class Hazard:
    path: str
    line: int
    column: int  # Counts code points from 1.
    rule: str
    message: str
    code: str
    ignored: str | None


@dataclass(frozen=True, kw_only=True)
class Scan:
    files: int  # Those that could be read.
    hazards: list[Hazard]
    warnings: list[str]
    unscanned: list[str]  # Files that the user named and that could not be read or parsed.

    @property
    def findings(self) -> list[Hazard]:
        return [hazard for hazard in self.hazards if hazard.ignored is None]
