"""What the source alone tells: the operators on offer, and the hazards that a scan finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OperatorPage:
    """The description of one operator, with its examples."""

    name: str
    owner: str  # A built-in pack, or a plugin.
    description: str
    axes: tuple[str, ...] | None
    examples: dict[str, tuple[str, ...]]


@dataclass(frozen=True, kw_only=True)
class Hazard:
    """A place in the source that may make a run depend on its world."""

    path: str
    line: int
    column: int  # Counts code points from 1.
    rule: str
    message: str
    code: str
    ignored: str | None


@dataclass(frozen=True, kw_only=True)
class Scan:
    """The result of scanning files for hazards."""

    files: int  # Those that could be read.
    hazards: list[Hazard]
    warnings: list[str]
    unscanned: list[str]  # Files that the user named and that could not be read or parsed.

    @property
    def findings(self) -> list[Hazard]:
        """The hazards that are not ignored."""
        return [hazard for hazard in self.hazards if hazard.ignored is None]
