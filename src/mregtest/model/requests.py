"""What the controller can ask of a worker. Each kind of request is its own type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mregtest.model.examples import ActionSequences, Example
from mregtest.model.experiments import Experiment
from mregtest.model.mutant import LineEdit, Span
from mregtest.model.trace import TEST_TRACE_FORMAT
from mregtest.model.world import Draw

# Where a worker becomes a fork server: nowhere, so that it serves one request itself; just before
# the code under audit is imported; or once everything is imported.
ForkPoint = Literal["never", "cold", "warm"]

# What instrumented code reports: nothing, the functions that ran, or every statement as well.
ProbeLevel = Literal["none", "functions", "statements"]

# What pytest collects after a fresh import: the functions that hold the steps, their whole files,
# or all that its command line selects.
Collected = Literal["functions", "files", "everything"]

# What a step may expect in place of a trace hash.
OUTCOME_ONLY = "outcome"  # The test must not fail.
ANYTHING = "anything"  # The test runs only because later ones may depend on it.


class Step(NamedTuple):
    """One call of one scenario, with its limits."""

    name: str
    expected: str | None = None  # The run stops if this is not met. None records the trace.
    steps: int | None = None
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class ScenarioInputs:
    """What every run of a scenario is given, in every world and under every mutant."""

    default_seed: int = 0  # For a scenario with no seed of its own.
    examples: tuple[Example, ...] = ()  # One for each step. The last serves all that follow.
    action_sequences: ActionSequences | None = None  # For an adapter to play.
    checks_conformance: bool = False  # The sequences are checked as well as traced.
    sequences_to_draw: int | None = None  # If set, the scenario must be an adapter.
    patched_sources: Mapping[str, str] = field(default_factory=dict)  # Text, by real path.
    test_trace_format: int = TEST_TRACE_FORMAT
    # For each test, the groups of its threads' events that are left out of its trace.
    open_orders: Mapping[str, frozenset[bytes]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Change:
    """A mutant as a worker loads it. In a control run its replacement is the original text."""

    file: str
    span: Span
    original: str
    replacement: str
    imports: tuple[str, ...]
    import_line: int
    other_edits: tuple[LineEdit, ...] = ()
    copy: str | None = None  # The path of a whole mutated file, to load in place of the original.
    # The first and last line of the outermost function around it, and that function's new code
    # objects, marshalled. With these the function can be swapped without an import.
    function_lines: tuple[int, int] | None = None
    code: bytes = b""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What all requests have in common."""

    inputs: ScenarioInputs = field(default_factory=ScenarioInputs)
    steps: tuple[Step, ...] | None = None  # None is every test, `calls` times over.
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
    finds_state_dependencies: bool = False  # Report the reach that caches and shared state hide.


@dataclass(frozen=True, kw_only=True)
class TrialRequest(Request):
    """Run scenarios with a mutant in place, and stop at the first that is not as expected."""

    change: Change
    memory_limit: int  # In MiB.
    load_steps: int  # The step limit of the imports.
    watches_state: bool = False
    collects: Collected = "everything"
    digested_globals: tuple[tuple[str, str], ...] = ()  # Report what these hold after each test.
    known_tests: str | None = None  # A file of test names. Any other test is run last.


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
