"""What unmutated scenarios did, world by world."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mregtest.replay.verdicts import ScenarioVerdict
from mregtest.worker.protocol.requests import ReplayRequest, ScenarioInputs
from mregtest.worker.protocol.results import CallResult, Description, Finished, Loaded
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worlds.world import World


@dataclass
class WorldRun:
    """What some scenarios did in one world."""

    world: World
    sequence: list[CallResult]  # In the order that they ran, later calls included.
    loaded: Loaded | None
    finished: Finished | None
    log: str = ""
    notes: list[Any] = field(default_factory=list)
    load_seconds: float = 0.0
    interrupted: bool = False  # A scenario ended its process, and the rest ran in another.

    @cached_property
    def calls(self) -> dict[str, list[CallResult]]:
        """The results of each scenario, by its name."""
        calls: dict[str, list[CallResult]] = {}
        for result in self.sequence:
            calls.setdefault(result["name"], []).append(result)
        return calls


@dataclass(frozen=True)
class ScenarioGroup:
    """Scenarios that run in one process: one declared scenario, or a selection of tests."""

    source: ScenarioSource
    scenarios: dict[str, Description]
    runs: list[WorldRun]  # The plain world comes first.
    inputs: ScenarioInputs
    whole: bool = False  # It is all that its source collects.

    @property
    def request(self) -> ReplayRequest:
        """The request that runs the group again."""
        return ReplayRequest(inputs=self.inputs)


@dataclass(frozen=True)
class ScenarioRuns:
    """One scenario of a group, with its last call in each world."""

    group: ScenarioGroup
    description: Description
    results: list[CallResult]

    @property
    def name(self) -> str:
        return self.group.source.full_name(self.description["name"])

    @property
    def worlds(self) -> list[World]:
        return [run.world for run in self.group.runs]


@dataclass(frozen=True)
class ReplayVerdict:
    """A scenario's runs, and the verdict on them."""

    scenario: ScenarioRuns
    verdict: ScenarioVerdict
    # For a test that fails only beside others: what to run to see it, and a sentence on why.
    targets: tuple[str, ...] | None = None
    pollution: str | None = None
    is_replayed: bool = True  # If not, it has run in the plain world alone, and has no verdict.
    is_apart: bool = False  # It was replayed apart from its suite, where it has another trace.
    schedules: int = 0  # How many further schedules it was run under.
