"""Chooses few and cheap scenarios and worlds that between them catch every mutant.

This is weighted set cover. The greedy rule is within a logarithm of the best, and often close.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass
from typing import Literal, TypeVar

from mregtest.worlds.world import World

_Key = TypeVar("_Key", bound=Hashable)


# From the best: the scenario fails, differs between worlds, or has another value in a field that
# is public or internal.
How = Literal["fails", "differs", "public", "internal"]

_RANKS: dict[How, int] = {"fails": 0, "differs": 0, "public": 1, "internal": 2}


@dataclass(frozen=True)
class Catch:
    """One way to notice a mutant."""

    scenario: str
    world: World
    how: How

    @property
    def rank(self) -> int:
        return _RANKS[self.how]


def choose(catches: Mapping[str, Set[Catch]], cost: Callable[[str], float]) -> dict[str, Catch]:
    """Return one catch for each mutant that has any. `catches` holds them all, by mutant.

    Only a mutant's catches of the best rank count. Each world costs a process, so the fewest worlds
    are chosen first, and then the cheapest scenarios in them.
    """
    best = {
        mutant: [catch for catch in own if catch.rank == min(other.rank for other in own)]
        for mutant, own in catches.items()
        if own
    }
    by_world = {mutant: {str(catch.world) for catch in own} for mutant, own in best.items()}
    worlds = set(_cover(by_world, lambda world: 0.1 if world.endswith(":0") else 1).values())
    usable = {
        mutant: [catch for catch in own if str(catch.world) in worlds]
        for mutant, own in best.items()
    }
    names = _cover({key: {one.scenario for one in own} for key, own in usable.items()}, cost)
    return {
        mutant: min(
            (catch for catch in own if catch.scenario == names[mutant]),
            key=lambda catch: (catch.how != "fails", catch.world.index),
        )
        for mutant, own in usable.items()
    }


def _cover(options: Mapping[str, Set[_Key]], cost: Callable[[_Key], float]) -> dict[str, _Key]:
    """Return one option for each mutant, such that the distinct options cost little."""
    covered: dict[_Key, set[str]] = defaultdict(set)
    for mutant, own in options.items():
        for option in own:
            covered[option].add(mutant)
    # The text of an option breaks ties, so that the choice is the same on every run.
    costs = {option: cost(option) for option in sorted(covered, key=repr)}
    left, chosen = set(options), []
    while left:
        useful = (option for option in costs if covered[option] & left)
        chosen.append(min(useful, key=lambda one: costs[one] / len(covered[one] & left)))
        left -= covered[chosen[-1]]
    # Later choices can make an early one needless.
    for option in sorted(chosen, key=costs.__getitem__, reverse=True):
        if covered[option] <= set().union(*(covered[other] for other in chosen if other != option)):
            chosen.remove(option)
    chosen.sort(key=costs.__getitem__)
    return {mutant: next(one for one in chosen if one in own) for mutant, own in options.items()}
