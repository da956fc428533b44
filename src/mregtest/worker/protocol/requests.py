"""What the controller can ask of a worker. Each kind of request is its own type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from mregtest.mutants.change import Change
from mregtest.worker.protocol.examples import ActionSequences, Example
from mregtest.worker.protocol.experiments import Experiment
from mregtest.worlds.world import Draw

# Where a worker becomes a fork server: nowhere, so that it serves one request itself; just before
# the code under audit is imported; or once everything is imported.
ForkPoint = Literal["never", "cold", "warm"]

# What instrumented code reports: nothing, the functions that ran, or also the statements that hold
# a mutant.
ProbeLevel = Literal["none", "functions", "statements"]

# Code may take this many times its usual steps and seconds, beside a fixed allowance.
STEP_FACTOR, TIME_FACTOR = 20, 10


class PlannedCall(NamedTuple):
    """One call of one scenario, with its limits."""

    name: str
    steps: int | None = None
    seconds: float | None = None
    ends_run: bool = True  # If not, a test that runs out of steps fails, and the next one starts.

    def plus_usual(self, steps: int, seconds: float) -> Self:
        """Return these limits, raised for a call that takes this much with no mutant."""
        # A call that takes steps must run out of them before its time is up: only steps repeat.
        return self._replace(
            steps=(self.steps or 0) + STEP_FACTOR * steps,
            seconds=(self.seconds or 0) + 2 * STEP_FACTOR * seconds,
        )


@dataclass(frozen=True, kw_only=True)
class ScenarioInputs:
    """What every run of a scenario is given, in every world and under every mutant."""

    default_seed: int = 0  # For a scenario with no seed of its own.
    examples: tuple[Example, ...] = ()  # One for each call. The last serves all that follow.
    action_sequences: ActionSequences | None = None  # For an adapter to play.
    checks_conformance: bool = False  # The sequences are checked as well as traced.
    sequences_to_draw: int | None = None  # If set, the scenario must be an adapter.
    # Of the objects that one function gives or takes again and again, a test's trace has a sample.
    samples_large_values: bool = False
    digests_parameters: bool = False  # The result of a test has a digest of its parameters.
    # For each test, the groups of its threads' events that are left out of its trace.
    open_orders: Mapping[str, frozenset[bytes]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What all requests have in common."""

    inputs: ScenarioInputs = field(default_factory=ScenarioInputs)
    plan: tuple[PlannedCall, ...] | None = None  # None is every test, `calls` times over.
    calls: int | None = None  # None leaves the number to the world.
    shake: int = 0  # Above 0, the heap and the schedule are varied once more, in this way.
    schedule: Draw | None = None  # A further schedule, for a fork server of the plain world.
    contents_folder: str = ""  # If set, recorded tests store there what each digest stands for.


@dataclass(frozen=True, kw_only=True)
class DescribeRequest(Request):
    """Load the scenarios and list them. None is called."""


@dataclass(frozen=True, kw_only=True)
class ReplayRequest(Request):
    """Run unmutated scenarios, and record their traces."""

    watches_state: bool = False  # Report the state that each one leaves behind.


@dataclass(frozen=True, kw_only=True)
class TrialRequest(Request):
    """Run scenarios with mutants in place, and record their traces."""

    changes: tuple[Change, ...]
    memory_limit: int  # In MiB.
    load_steps: int  # The step limit of the imports.
    watches_state: bool = False
    collects_all: bool = True  # If not, a fresh import collects little more than the calls.
    known_tests: tuple[str, ...] = ()  # If given, any other test that is collected is run last.


@dataclass(frozen=True, kw_only=True)
class ExperimentRequest(Request):
    """Run scenarios under one of the experiments of `explain`."""

    experiment: Experiment


@dataclass(frozen=True, kw_only=True)
class RecordCassetteRequest(Request):
    """Run scenarios against the real service, and report each exchange."""


@dataclass(frozen=True, kw_only=True)
class DrawRequest(Request):
    """Draw examples from a scenario's `inputs`, asking the controller whether each is wanted."""

    count: int
    draws_seeds: bool
