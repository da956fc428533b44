"""What `replays/gate.lock` holds."""

from dataclasses import dataclass, field

from mregtest.model.source import Kind
from mregtest.model.world import World

StoredValue = bool | int | float | str  # A str is a digest.


@dataclass(frozen=True, order=True)
class GuardedMutant:
    """A regression that the gate or the tests were shown to catch."""

    path: str
    function: str
    operator: str
    id: str


@dataclass(frozen=True, kw_only=True)
class StoredTrace:
    """The hash that a scenario must give, with enough of its fields to show a difference."""

    salt: str  # It goes into each digest, so that no table of digests serves two entries.
    hash: str  # A digest of the trace's hash, which by itself would be quick to try guesses on.
    has_all_fields: bool = False
    fields: dict[str, StoredValue] = field(default_factory=dict)  # By path, in the trace's order.


@dataclass(frozen=True, kw_only=True)
class GateEntry:
    """One scenario of the gate. It must pass in each of its worlds, and give one hash in all."""

    kind: Kind = "test"
    target: tuple[str, ...] = ()  # The arguments that select it, if it is no test.
    worlds: tuple[str, ...]  # Each is "SEED:INDEX".
    pin: tuple[str, ...] = ()
    live: tuple[str, ...] = ()  # The axes that it passes only on the real machine.
    trace_format: int = 2  # Of a test's trace. Locks that do not name it have this one.
    seed: int = 0
    varies: bool = False  # Its trace depends on the world, so its worlds are not compared.
    after: tuple[str, ...] = ()  # The tests that run before it, in the same process.
    open_orders: tuple[str, ...] = ()  # The events of its threads that are left out.
    steps: int = 0  # About how many it takes, and likewise the seconds. They set its limits.
    seconds: int = 0
    guards: tuple[GuardedMutant, ...] = ()
    stored: dict[str, StoredTrace] = field(default_factory=dict)  # By world.


@dataclass(frozen=True, kw_only=True)
class GateLock:
    """The entries of the gate by scenario, and the options with which they were chosen."""

    packages: tuple[str, ...]
    pytest_arguments: tuple[str, ...] = ()
    seed: int | None = None
    live: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    caught_by_tests: tuple[GuardedMutant, ...] = ()
    entries: dict[str, GateEntry] = field(default_factory=dict)

    @property
    def mutant_ids(self) -> set[str]:
        """The mutants that plain pytest or the gate catches."""
        guarded = (mutant for entry in self.entries.values() for mutant in entry.guards)
        return {mutant.id for mutant in (*self.caught_by_tests, *guarded)}

    def worlds_of(self, entry: GateEntry) -> list[World]:
        numbers = (map(int, world.split(":")) for world in entry.worlds)
        live = (*self.live, *entry.live)
        return [World(seed, index).leaving_live(live).pinning(entry.pin) for seed, index in numbers]
