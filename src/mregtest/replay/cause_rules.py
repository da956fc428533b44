"""The rules that name the axes which make a scenario unstable.

Each rule asks what the scenario's hash is in some world, and the answer decides what it asks
next. The answers come from an `Experiments`, so the rules themselves run nothing.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from mregtest._bisection import smallest
from mregtest.worker.protocol.requests import ForkPoint
from mregtest.worlds.world import HOST_PARTS, World

# The values of the `address` axis that are tried first, and those that are tried when in doubt.
_FIRST_HEAPS = (101, 102, 103)
_MORE_HEAPS = (104, 105, 106, 107, 108, 109)
_REPEATS = 4
_WORLDS_CHECKED = 4
_EQUAL_FORKS = 7

# A run that consults one of these axes lists it as touched.
_AXES_THAT_REPORT_USE = frozenset(
    {"clock", "entropy", "dir-order", "schedule", "address", "row-order"}
)


@dataclass(frozen=True)
class Diagnosis:
    """The axes that make a scenario unstable, or "unknown"."""

    causes: tuple[str, ...]
    repeatable: bool  # Whether the same world always gives the same hash.
    host_parts: tuple[str, ...] = ()  # Those that matter, if `host` is a cause.


@dataclass(frozen=True, kw_only=True)
class Instability:
    """What the stability check saw of a scenario whose hashes differ."""

    plain: World
    differing: tuple[World, ...]  # The worlds whose hash is not that of the plain world.
    world_count: int
    touched: frozenset[str]
    suspects: tuple[str, ...]  # The axes that were varied, with the likeliest cause first.
    can_fork: bool
    is_exact: bool = False  # Its worlds chose the whole order of its threads.
    has_fixed_addresses: bool = True  # If not, the system lays out each fresh process at random.

    @property
    def may_race(self) -> bool:
        return "schedule" in self.touched


class Experiments(Protocol):
    """The hashes that one scenario gives under conditions that the rules choose."""

    def hashes(self, worlds: Sequence[World]) -> list[str]:
        """Return the hash in each world. A world that was asked for before is not run again."""

    def repeated_hashes(self, world: World, count: int) -> list[str]:
        """Return the hashes of several runs in one world, each in a fresh process."""

    def forked_hashes(self, world: World, point: ForkPoint, shakes: Sequence[int]) -> list[str]:
        """Return the hash of one fork for each shake. All the forks have the same parent."""


def instability_of(
    worlds: Sequence[World],
    hashes: Sequence[str],
    touched: Collection[str],
    axes: Sequence[str],
    *,
    can_fork: bool,
    is_exact: bool = False,
    has_fixed_addresses: bool = True,
) -> Instability:
    """Sum up the runs of an unstable scenario. The plain world is the first of `worlds`."""
    plain = worlds[0]
    likeliest = ["schedule", "hash-order"] if "schedule" in touched else ["hash-order"]
    ranked = dict.fromkeys([*likeliest, *sorted(touched), *axes])
    return Instability(
        plain=plain,
        differing=tuple(
            world for world, digest in zip(worlds, hashes, strict=True) if digest != hashes[0]
        ),
        world_count=len(worlds),
        touched=frozenset(touched),
        suspects=tuple(axis for axis in ranked if plain.varies(axis)),
        can_fork=can_fork,
        is_exact=is_exact,
        has_fixed_addresses=has_fixed_addresses,
    )


def diagnose(
    seen: Instability,
    selected: Experiments,
    *,
    whole_suite: Experiments | None = None,
    in_turn: Experiments | None = None,
) -> Diagnosis:
    """Return the causes of an instability.

    `selected` runs only the unstable scenarios, which is cheapest. `whole_suite` is for a test
    that differs only after other tests. `in_turn` makes one run at a time, and is for a test that
    differs within one world only because runs side by side get different temporary folders.
    """
    diagnosis = _find_causes(seen, selected)
    if diagnosis is None and whole_suite is not None:
        diagnosis = _find_causes(seen, whole_suite)
    diagnosis = diagnosis or _by_elimination(seen)
    if diagnosis.repeatable or in_turn is None or seen.may_race:
        return diagnosis
    if _is_repeatable(in_turn, seen.plain):
        return _find_causes(seen, in_turn) or diagnosis
    return diagnosis


def _find_causes(seen: Instability, experiments: Experiments) -> Diagnosis | None:
    """Return the diagnosis, or None if these experiments do not show the difference again."""
    worlds = seen.differing[:_WORLDS_CHECKED]
    # The likeliest axis is usually the only cause. The runs that would show this are asked for
    # before they are needed, in batches, so that they are made side by side.
    likeliest, others = seen.suspects[:1], seen.suspects[1:]
    without_likeliest = [_varying_only(seen, world, others) for world in worlds]
    first_batch = [seen.plain, without_likeliest[0], *_with_heaps(seen.plain, _FIRST_HEAPS)]
    plain_hash, hash_without_likeliest, *_ = experiments.hashes(first_batch)
    # Every other axis moves the heap too, so the heap is the first thing to rule out.
    if _differs_between_heaps(experiments, seen.plain, _FIRST_HEAPS):
        return _diagnose_one_world(seen, experiments, seen.plain)
    if plain_hash == hash_without_likeliest:
        experiments.hashes([_varying_only(seen, worlds[0], likeliest), *without_likeliest])

    causes, showing_world = _bisect_worlds(seen, experiments, worlds)
    if showing_world is None:
        return None
    if _is_doubtful(seen, experiments, causes, showing_world):
        for world in (showing_world, seen.plain):
            if _differs_between_heaps(experiments, world, _MORE_HEAPS):
                return _diagnose_one_world(seen, experiments, world)
    if "path" in causes and "state" in causes:
        causes.remove("state")  # A later call differs only because it gets other temporary names.
    parts = _host_parts(seen, experiments, worlds, causes) if "host" in causes else ()
    # Only threads that all take turns repeat exactly. Processes and real input do not.
    repeats = "schedule" not in causes or (
        seen.is_exact and _is_repeatable(experiments, worlds[0], _REPEATS - 1)
    )
    return Diagnosis(tuple(sorted(causes)), repeats, parts)


def _host_parts(
    seen: Instability, experiments: Experiments, worlds: Sequence[World], causes: Sequence[str]
) -> tuple[str, ...]:
    """Return the fewest parts of `host` that must be plain for that axis to make no difference."""

    def differs(world: World, plain_parts: Sequence[str] = ()) -> bool:
        held = world.borrowing({f"host.{part}": 0 for part in plain_parts})
        return _differ(experiments.hashes([world.borrowing({"host": 0}), held]))

    # It may matter only together with another cause.
    varied = (_varying_only(seen, world, axes) for axes in (["host"], causes) for world in worlds)
    showing = next(filter(differs, varied), None)
    if showing is None:
        return ()
    return tuple(smallest(HOST_PARTS, lambda parts: not differs(showing, parts)))


def _bisect_worlds(
    seen: Instability, experiments: Experiments, worlds: Sequence[World]
) -> tuple[list[str], World | None]:
    """Return the axes that make these worlds differ, and a world that varies the first found."""
    causes: list[str] = []
    showing_world = None
    for position, world in enumerate(worlds):
        if position == 1:
            # The other worlds mostly confirm what the first showed, so they run as one batch.
            remaining = _suspects_besides(seen, causes)
            experiments.hashes([_varying_only(seen, other, remaining) for other in worlds[1:]])
        while found := _next_causes(seen, experiments, world, causes):
            causes += found
            showing_world = showing_world or _varying_only(seen, world, found)
    return causes, showing_world


def _next_causes(
    seen: Instability, experiments: Experiments, world: World, known: Sequence[str]
) -> list[str]:
    """Return further axes that together make `world` differ, or [] if the known ones are all."""

    def differs(axes: Sequence[str]) -> bool:
        return _differ(experiments.hashes([seen.plain, _varying_only(seen, world, axes)]))

    suspects = _suspects_besides(seen, known)
    if not suspects or not differs(suspects):
        return []
    likeliest, others = suspects[:1], suspects[1:]
    # The second of these runs is needed next if the likeliest axis is a cause.
    experiments.hashes([_varying_only(seen, world, likeliest), _varying_only(seen, world, others)])
    return likeliest if differs(likeliest) else smallest(suspects, differs)


def _is_doubtful(
    seen: Instability, experiments: Experiments, causes: Sequence[str], showing_world: World
) -> bool:
    """Return True if the heap or chance may have passed for these causes."""
    is_untouched = causes[0] in _AXES_THAT_REPORT_USE and causes[0] not in seen.touched
    if seen.may_race or len(causes) > 1 or is_untouched:
        return True
    # What seldom differs may have done so by chance, under whichever axis was being tried.
    seldom_differs = 2 * len(seen.differing) < seen.world_count
    return seldom_differs and not _is_repeatable(experiments, showing_world, 2)


def _diagnose_one_world(seen: Instability, experiments: Experiments, world: World) -> Diagnosis:
    """Return the cause of hashes that differ although nothing but the heap was varied."""
    repeats = 2 * _REPEATS if seen.may_race else _REPEATS
    if _is_repeatable(experiments, world, repeats) and (
        not seen.may_race or _other_heap_repeats(experiments, world)
    ):
        return Diagnosis(("address",), repeatable=True)
    if live := _live_causes(experiments, world):
        return Diagnosis(tuple(live), repeatable=False)
    if seen.can_fork and not seen.may_race and _forks_follow_addresses(seen, experiments, world):
        return Diagnosis(("address",), repeatable=False)
    return _by_elimination(seen)


def _other_heap_repeats(experiments: Experiments, world: World) -> bool:
    """Return True if another heap gives another hash every time. A rare race does so once."""
    own_hash = experiments.hashes([world])
    for other in _with_heaps(world, [*_FIRST_HEAPS, *_MORE_HEAPS]):
        if experiments.hashes([other]) != own_hash:
            return _is_repeatable(experiments, other)
    return False


def _live_causes(experiments: Experiments, world: World) -> list[str]:
    """Return the axes left to the real machine that keep this world from repeating."""

    def varies_with(live: Sequence[str]) -> bool:
        return not _is_repeatable(experiments, replace(world, live=tuple(live)))

    if not world.live or varies_with(()):
        return []
    return smallest(world.live, varies_with)


def _forks_follow_addresses(seen: Instability, experiments: Experiments, world: World) -> bool:
    """Return True if forks of one process mostly agree, and differ once their heap is shaken.

    Forks share a heap, even where the system lays out each fresh process at random. Both fork
    points are tried: imports may lay the heap out anew, or may be where the address is read.
    No shake moves a built-in object, but there only a random layout keeps fresh processes apart
    while forks agree, even those that import the code anew.
    """
    points: tuple[ForkPoint, ...] = ("warm", "cold")
    shakes = [0] * (1 + _EQUAL_FORKS) + list(_MORE_HEAPS)
    for point in points:
        hashes = experiments.forked_hashes(world, point, shakes)[1:]  # The first only warms up.
        unshaken, shaken = hashes[:_EQUAL_FORKS], hashes[_EQUAL_FORKS:]
        # Even forks can differ now and then, in an address that the system chose for them.
        mostly_agree = 2 * max(Counter(unshaken).values(), default=0) > _EQUAL_FORKS
        is_laid_out = point == "cold" and not seen.has_fixed_addresses
        if mostly_agree and (set(shaken) - set(unshaken) or is_laid_out):
            return True
    return False


def _by_elimination(seen: Instability) -> Diagnosis:
    """Return the diagnosis of a difference that no experiment explains."""
    return Diagnosis(("schedule" if seen.may_race else "unknown",), repeatable=False)


def _suspects_besides(seen: Instability, causes: Sequence[str]) -> list[str]:
    return [axis for axis in seen.suspects if axis not in causes]


def _varying_only(seen: Instability, world: World, axes: Sequence[str]) -> World:
    """Return a world in which these axes are as in `world`, and all others are plain."""
    return world.borrowing(dict.fromkeys(_suspects_besides(seen, axes), 0))


def _with_heaps(world: World, heaps: Sequence[int]) -> list[World]:
    """Return `world` with each of these heaps, even if `address` is pinned."""
    unpinned = replace(world, pinned=tuple(axis for axis in world.pinned if axis != "address"))
    return [unpinned.borrowing({"address": heap}) for heap in heaps]


def _differs_between_heaps(experiments: Experiments, world: World, heaps: Sequence[int]) -> bool:
    return _differ(experiments.hashes([world, *_with_heaps(world, heaps)]))


def _is_repeatable(experiments: Experiments, world: World, repeats: int = _REPEATS) -> bool:
    return not _differ(experiments.repeated_hashes(world, repeats))


def _differ(hashes: Sequence[str]) -> bool:
    return len(set(hashes)) > 1
