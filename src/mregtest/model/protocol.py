"""What the controller and a worker say to each other: one JSON object to a line.

A worker is started with a `Boot`, says `ready`, and is then sent one `Request` at a time.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

Kind = Literal["function", "test", "command", "adapter"]

# Where a worker waits and forks a child for each request: nowhere (it serves one request
# itself), just before the code under audit is imported, or once all is imported.
ForkPoint = Literal["never", "cold", "warm"]

# What instrumented code reports: nothing, the functions that ran, or every statement as well.
Probes = Literal["none", "functions", "statements"]

MUTANT_RAN = "the mutant ran"  # The probe that only mutated code holds.

# What a step may expect in place of a trace hash.
OUTCOME_ONLY = "outcome"  # The test must not fail.
ANYTHING = "anything"  # It runs only because it ran in the baseline.


def file_of(test: str) -> str:
    return test.partition("::")[0]


class Boot(TypedDict):
    root: str
    cwd: str
    kind: Kind
    target: str  # A scenario's file or module.
    arguments: list[str]  # For pytest, or a command's argv.
    outputs: list[str]
    command_variables: dict[str, str | None]
    world: list[Any]
    fork_point: ForkPoint
    probes: Probes
    values: bool  # Whether traces hold values, or outcomes alone.
    audited: dict[str, str]  # The real path of each file under audit, to its shown path.
    packages: list[list[str]]  # Name, location and import root.
    plugins: list[str]
    preload: list[str]  # Standard modules that a cold parent imports for its children.
    replays: str
    ignore: list[str]
    scratch: str
    canonical_scratch: str  # What `scratch` would be if no other run were using that folder.
    workspace: str  # Shared by the workers of one command.
    worker_dir: str  # This worker's own files.
    own_folders: list[str]  # Where a run may write freely. Each ends with a separator.
    asks_before_writing: bool  # The system does not tell the controller, so the process must.


class Change(TypedDict):
    """A mutant, or the identity mutant that stands in for it in a control run."""

    file: str
    span: list[int]
    original: str
    replacement: str
    imports: list[str]
    import_line: int
    copy: NotRequired[str]  # A whole mutated file to load instead of splicing.
    unit: NotRequired[list[int]]  # First and last line of the outermost function around it.
    code: NotRequired[str]  # That function's new code objects, marshalled.


class Step(NamedTuple):
    """One call of one scenario."""

    name: str
    expected: str | None = None  # The run stops if it is not met.
    steps: int | None = None
    seconds: float | None = None


class Request(TypedDict, total=False):
    steps: list[Step]  # Left out: every test, `calls` times over.
    calls: int
    describe: bool  # Only load the scenarios and list them.
    scout: bool  # Also look for reach that caches and shared state hide.
    files: list[str]  # Collect only these test files.
    only_steps: bool  # And in them, only the functions that hold the steps.
    change: Change
    overlay: dict[str, str]  # Source text to load in place of files.
    shake: int
    memory: int  # MiB.
    load_steps: int
    seed: int  # Outranks the scenario's own.
    default_seed: int
    watch: bool
    experiment: dict[str, Any]  # For `explain`.
    cassette: dict[str, Any]  # For recording, and for asking the live service.
    input: dict[str, Any]  # For a drawn input or action sequence.
    known: str  # A file of test names. Any other test that is collected is run last.


class Description(TypedDict):
    name: str
    seed: int | None
    runs: int | None
    ignore: list[str]
    pin: list[str]
    watch: list[str]
    inputs: bool
    cassette: str | None
    same_platform: bool
    marked: bool
    kind: NotRequired[Kind]  # Where it is not that of its source.
    bare: NotRequired[bool]  # It takes no Run, so no seed or input can reach it.
    dealt: NotRequired[dict[str, Any]]  # Its simplest input or its action sequences, drawn once.


class Loaded(TypedDict):
    scenarios: list[Description]
    problems: dict[str, str]  # What failed to load, and why.
    usage: str | None  # The target itself is wrong.
    steps: int
    hits: list[str]


class StepResult(TypedDict):
    name: str
    hash: str
    outcome: str  # "passed", "failed", "skipped", "error" (refused), "died" or "absent".
    detail: str
    seed: int
    steps: int
    seconds: float
    hits: Sequence[str]
    touched: list[str]
    shared: bool  # It changed a file outside its own folders, or used a server.
    python: bool  # Whether a command ran any Python that took on the world.
    cut: NotRequired[bool]  # A test's trace reached its limit.
    unmatched: list[str]  # `ignore` patterns.
    leak: str | None


class Difference(TypedDict):
    position: int  # Of the step.
    name: str
    event: int
    actual: str | None


class Finished(TypedDict):
    hits: list[str]  # All of the process.
    touched: list[str]
    # Probes whose effect may outlast the test that hit them: within one test file, or under "".
    lingering: dict[str, list[str]]
    fragile: list[str]  # Tests that fail out of their usual order.
    one_time_steps: NotRequired[int]  # Those that tests took when first run, and not again.
    reached_out: NotRequired[bool]  # It may have started a process.
    threads: NotRequired[bool]  # A thread was running when some step began.
    standard_modules: NotRequired[list[str]]  # Those imported, after a scout's run.
    bounds: dict[str, list[str | None]]
