"""Each verdict is its own type, and carries its evidence."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from mregtest.model.trace import Divergence
from mregtest.model.world import World


@dataclass(frozen=True)
class Stable:
    name: ClassVar[str] = "stable"
    reason: str | None = None


@dataclass(frozen=True)
class Unstable:
    name: ClassVar[str] = "unstable"
    causes: tuple[str, ...]
    world: World  # One that differs from the first.
    divergence: Divergence | None
    reason: str | None


@dataclass(frozen=True)
class Changed:
    name: ClassVar[str] = "changed"
    divergence: Divergence | None
    reason: str


@dataclass(frozen=True)
class StateLeak:
    name: ClassVar[str] = "state-leak"
    world: World
    divergence: Divergence | None
    reason: str


@dataclass(frozen=True)
class Skipped:
    name: ClassVar[str] = "skipped"
    reason: str


@dataclass(frozen=True)
class Errored:
    name: ClassVar[str] = "error"
    reason: str


ScenarioVerdict = Stable | Unstable | Changed | StateLeak | Skipped | Errored


@dataclass(frozen=True)
class Flagged:
    name: ClassVar[str] = "flagged"
    how: Literal["trace", "assertion", "exception"]
    by: str
    world: str
    baseline_hash: str
    hash: str
    divergence: Divergence


@dataclass(frozen=True)
class TimedOut:
    name: ClassVar[str] = "timeout"
    reason: str


@dataclass(frozen=True)
class Survived:
    name: ClassVar[str] = "survived"
    reason: str


@dataclass(frozen=True)
class Inert:
    name: ClassVar[str] = "inert"
    reason: str


@dataclass(frozen=True)
class Unreached:
    name: ClassVar[str] = "unreached"
    reason: str


@dataclass(frozen=True)
class Ignored:
    name: ClassVar[str] = "ignored"
    reason: str


MutantVerdict = Flagged | TimedOut | Survived | Inert | Unreached | Ignored | Errored
