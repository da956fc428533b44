"""What the config and the command line asked for, merged."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mregtest.trace.lines import TEST_TRACE_FORMAT

ENOUGH_RUNS = 10
PYTEST_SUITE = "pytest"  # As a target: the tests that `pytest` runs with no argument.


@dataclass(frozen=True, kw_only=True)
class Command:
    """A program that is replayed as a scenario, with its options."""

    argv: tuple[str, ...]
    output: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one run of mregtest."""

    root: Path
    packages: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    commands: dict[str, Command] = field(default_factory=dict)
    plugins: tuple[str, ...] = ()
    replays: str = "replays"
    writable: tuple[str, ...] = ()  # The real paths that runs may change outside their copy.
    outputs: dict[str, str] = field(default_factory=dict)  # An absolute path for each report flag.

    # The command line outranks a scenario's own runs and seed, which outrank the config's.
    runs: int | None = None
    default_runs: int = ENOUGH_RUNS
    min_runs: int = 1
    seed: int | None = None
    default_seed: int = 0
    world_seed: int = 1
    world: tuple[int, int] | None = None
    fresh_world_seed: int | None = None  # An audit adds worlds from this seed to the fixed ones.
    pin: tuple[str, ...] = ()
    live: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    test_trace_format: int = TEST_TRACE_FORMAT  # A packet is run again in its own format.
    samples_large_values: bool = False  # No option sets it. `ScenarioInputs` explains it.
    # By a test's id, or its function's: the causes for which it is accepted. No option sets it.
    accepted_causes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    python: str | None = None
    jobs: int = 1
    isolation: Literal["fork", "spawn"] = "spawn"

    operators: tuple[str, ...] = ()
    oracle: Literal["trace", "assertions"] = "trace"
    since: str | None = None
    shard: tuple[int, int] | None = None
    scheduler: str | None = None
    ship: tuple[str, ...] = ()  # Globs of files that git ignores and Dask workers need.
    search: bool = False
    fail_under: float | None = None
    full_baseline: bool = False
    strict: bool = False
    no_cache: bool = False
    reference: bool = False
    budget: float | None = None

    step_limit: int = 500_000  # Steps that a mutant may take beyond its multiple of the baseline.
    time_limit: float = 3.0  # Likewise in seconds.
    memory_limit: int = 2048  # MiB that a mutant may add to its process.
    timeout: float = 600.0  # Seconds for one unmutated run.

    @property
    def replays_folder(self) -> Path:
        return self.root / self.replays

    @property
    def accepted_file(self) -> Path:
        return self.replays_folder / "accepted.json"

    @property
    def state_folder(self) -> Path:
        return self.root / ".mregtest"
