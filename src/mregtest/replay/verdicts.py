"""The verdicts on scenarios and on mutants. Each is its own type, and carries its evidence."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from mregtest.trace.lines import Divergence
from mregtest.worlds.world import World


@dataclass(frozen=True)
class Stable:
    """The scenario gave the same hash in every world."""

    name: ClassVar[str] = "stable"
    reason: str | None = None


@dataclass(frozen=True)
class Unstable:
    """The scenario's hash differs between worlds, or between runs of one world."""

    name: ClassVar[str] = "unstable"
    causes: tuple[str, ...]
    world: World  # One that differs from the first.
    divergence: Divergence | None
    reason: str | None
    host_parts: tuple[str, ...] = ()  # Those that matter, if `host` is a cause.
    repeatable: bool = True  # Whether each of the two worlds always gives its hash.


@dataclass(frozen=True)
class Changed:
    """The scenario is stable, but its hash is not that of its record."""

    name: ClassVar[str] = "changed"
    divergence: Divergence | None
    reason: str


@dataclass(frozen=True)
class StateLeak:
    """A call of the scenario leaves state behind that a later call can see."""

    name: ClassVar[str] = "state-leak"
    world: World
    divergence: Divergence | None
    reason: str


@dataclass(frozen=True)
class Skipped:
    """The scenario was not compared."""

    name: ClassVar[str] = "skipped"
    reason: str


@dataclass(frozen=True)
class Errored:
    """The scenario or the mutant could not be judged."""

    name: ClassVar[str] = "error"
    reason: str


ScenarioVerdict = Stable | Unstable | Changed | StateLeak | Skipped | Errored


@dataclass(frozen=True)
class Flagged:
    """A scenario caught the mutant."""

    name: ClassVar[str] = "flagged"
    how: Literal["trace", "assertion", "exception"]
    by: str
    world: str
    baseline_hash: str
    hash: str
    divergence: Divergence
    is_apart: bool = False  # After other tests, its control had another trace than the report's.


@dataclass(frozen=True)
class TimedOut:
    """The mutant ran past a limit, which counts as caught."""

    name: ClassVar[str] = "timeout"
    reason: str


@dataclass(frozen=True)
class Survived:
    """The mutant ran, and no scenario caught it."""

    name: ClassVar[str] = "survived"
    reason: str
    needs_threads: bool = False


@dataclass(frozen=True)
class Inert:
    """The mutant's code was reached, but never with values for which the change matters."""

    name: ClassVar[str] = "inert"
    reason: str


@dataclass(frozen=True)
class Unreached:
    """No scenario reaches the mutant's code."""

    name: ClassVar[str] = "unreached"
    reason: str


@dataclass(frozen=True)
class Ignored:
    """The mutant was left out on request, and does not count in the score."""

    name: ClassVar[str] = "ignored"
    reason: str


MutantVerdict = Flagged | TimedOut | Survived | Inert | Unreached | Ignored | Errored
