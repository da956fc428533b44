"""Chooses few and cheap scenarios and worlds that between them catch every mutant.

This is weighted set cover. The greedy rule is within a logarithm of the best, and often close.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass
from typing import Literal, TypeVar

from mregtest.model.world import World

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class Catch:
    """One way to notice a mutant.

    The scenario fails in the world, differs there from the plain world, or has another hash there
    than it has with no mutant.
    """

    scenario: str
    world: World
    how: Literal["fails", "differs", "stored"]

    @property
    def guard(self) -> Literal["worlds", "hash"]:
        return "hash" if self.how == "stored" else "worlds"


def choose(catches: Mapping[str, Set[Catch]], cost: Callable[[Catch], float]) -> dict[str, Catch]:
    """Return one catch for each mutant that has any. `catches` holds them all, by mutant.

    A comparison between worlds always beats a stored hash. Each world costs a process, so the
    fewest worlds are chosen first, and then the cheapest scenarios in them.
    """
    best = {
        mutant: {catch for catch in own if catch.guard == "worlds"} or set(own)
        for mutant, own in catches.items()
        if own
    }
    by_world = {mutant: {str(catch.world) for catch in own} for mutant, own in best.items()}
    worlds = set(_cover(by_world, lambda world: 0.1 if world.endswith(":0") else 1).values())
    usable = {
        mutant: {catch for catch in own if str(catch.world) in worlds}
        for mutant, own in best.items()
    }
    return _cover(usable, cost)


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
