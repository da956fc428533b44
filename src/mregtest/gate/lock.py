"""What `replays/gate.lock` holds."""

from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Self

from mregtest.mutants.mutant import Mutant
from mregtest.project.settings import ENOUGH_RUNS
from mregtest.worker.protocol.source import Kind
from mregtest.worlds.world import World

StoredValue = bool | int | float | str  # A str is a digest.


@dataclass(frozen=True, kw_only=True)
class Pin:
    """One field of a trace, and the value that it must have. None stands for its absence."""

    field: str
    number: int = 0  # Of its event, among those of the same name and function.
    value: StoredValue | None = None
    becomes: StoredValue | None = None  # Under the mutant.
    internal: bool = False  # It may change while all that a caller relies on stays the same.


@dataclass(frozen=True, kw_only=True)
class GuardedMutant:
    """A caught mutant, and how the gate notices it."""

    path: str
    function: str
    operator: str
    id: str
    world: str = ""  # Where it shows. Locks before format 4 do not say.
    compares: bool = False  # It shows as a difference between worlds.
    pin: Pin | None = None  # With neither, it makes the scenario fail.
    among: int = 1  # How many mutants its operator has in its function.
    lines: str = ""  # The number of lines that show its change, and their digest.
    reason: str = ""  # Why nothing guards it, and what to do.

    @property
    def place(self) -> tuple[str, str, str]:
        return self.path, self.function, self.operator

    def __str__(self) -> str:
        return f"{self.operator} in {self.function}"


def path_in_lock(shown: str) -> str:
    """Return a file's path as the lock has it. An installed package moves between machines."""
    return PurePath(shown).name if PurePath(shown).is_absolute() else shown


def named(mutant: Mutant) -> GuardedMutant:
    path = path_in_lock(mutant.path)
    return GuardedMutant(
        path=path, function=mutant.function, operator=mutant.operator, id=mutant.id
    )


@dataclass(frozen=True, kw_only=True)
class StoredTrace:
    """The hash of a whole trace and some of its fields, as locks before format 4 have them."""

    salt: str
    hash: str  # A digest of the trace's hash.
    has_all_fields: bool = False
    fields: dict[str, StoredValue] = field(default_factory=dict)  # By event index and path.


@dataclass(frozen=True, kw_only=True)
class GateEntry:
    """One scenario of the gate, with all that is needed to run it by itself."""

    kind: Kind = "test"
    target: tuple[str, ...] = ()  # The arguments that select it, if it is no test.
    worlds: tuple[str, ...]  # Each is "SEED:INDEX". Every check runs it in these.
    runs: int = ENOUGH_RUNS  # In how many worlds it is proved.
    pin: tuple[str, ...] = ()
    live: tuple[str, ...] = ()  # The axes that it passes only on the real machine.
    trace_format: int = 3
    samples: bool = True  # Its trace has a sample of the large values that repeat.
    seed: int = 0
    may_fail: bool = False  # It is a command whose exit code is not 0.
    after: tuple[str, ...] = ()  # The tests that run before it, in the same process.
    fixtures: tuple[str, ...] = ()  # The slow session fixtures, which are set up only once.
    open_orders: tuple[str, ...] = ()  # The events of its threads that are left out.
    steps: int = 0  # About how many it takes, and likewise the seconds. They set its limits.
    seconds: int = 0
    code: str = ""  # Digests of the code and of the test on which it was proved.
    test: str = ""
    guards: tuple[GuardedMutant, ...] = ()
    stored: dict[str, StoredTrace] = field(default_factory=dict)  # By world.

    def guarding(self, *guards: GuardedMutant) -> Self:
        """Return the entry with these guards, in the plain world and in theirs."""
        plain = self.worlds[0].partition(":")[0] + ":0"
        worlds = {plain, *(guard.world for guard in guards if guard.world)}
        in_order = sorted(worlds, key=lambda world: int(world.partition(":")[2]))
        return replace(self, worlds=tuple(in_order), guards=guards)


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
    unguarded: tuple[GuardedMutant, ...] = ()
    entries: dict[str, GateEntry] = field(default_factory=dict)

    @property
    def guards(self) -> list[GuardedMutant]:
        return [guard for entry in self.entries.values() for guard in entry.guards]

    @property
    def mutant_ids(self) -> set[str]:
        """The mutants that plain pytest or the gate catches."""
        return {mutant.id for mutant in (*self.caught_by_tests, *self.guards)}

    def worlds_of(self, entry: GateEntry) -> list[World]:
        numbers = (map(int, world.split(":")) for world in entry.worlds)
        live = (*self.live, *entry.live)
        return [World(seed, index).leaving_live(live).pinning(entry.pin) for seed, index in numbers]
