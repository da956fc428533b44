"""Makes a failing action sequence as short, and then as simple, as it can be made.

An action is a number, and a lower one is simpler.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product

Actions = tuple[int, ...]

_EXHAUSTIVE_LENGTH = 8
_EXHAUSTIVE_COUNT = 2000
_STAND_INS = 24


def shortest(
    failing: Actions, choices: int, first_failing: Callable[[Iterable[Actions]], Actions | None]
) -> Actions:
    """`choices` is how many different actions there are."""
    tried = {failing}

    def untried(candidates: Iterable[Actions]) -> Iterator[Actions]:
        return (it for it in dict.fromkeys(candidates) if it not in tried)

    while True:
        for smaller in (_cuts, _merges, _simplifications):
            candidates = list(untried(smaller(failing, choices)))
            found = first_failing(candidates)
            tried.update(candidates if found is None else candidates[: candidates.index(found)])
            if found is not None:
                failing = found
                break
        else:
            return failing


def _cuts(actions: Actions, choices: int) -> Iterator[Actions]:
    size = len(actions)
    if size <= _EXHAUSTIVE_LENGTH:
        for length in range(size):
            yield from combinations(actions, length)
        return
    width = size
    while width:
        for start in range(0, size, width):
            yield actions[:start] + actions[start + width :]
        width //= 2
    for one, other in combinations(range(size), 2):  # An action and the one that undoes it.
        yield actions[:one] + actions[one + 1 : other] + actions[other + 1 :]


def _merges(actions: Actions, choices: int) -> Iterator[Actions]:
    """Shorter sequences of other actions: one large step may do what two small ones did."""
    for length in range(1, min(len(actions), _EXHAUSTIVE_LENGTH)):
        if choices**length <= _EXHAUSTIVE_COUNT:
            yield from product(range(choices), repeat=length)
    if len(actions) <= _EXHAUSTIVE_LENGTH:
        for gone in range(len(actions)):
            rest = actions[:gone] + actions[gone + 1 :]
            for at, other in product(range(len(rest)), _some(choices)):
                yield (*rest[:at], other, *rest[at + 1 :])


def _simplifications(actions: Actions, choices: int) -> Iterator[Actions]:
    for action in dict.fromkeys(actions):
        for other in _some(action):
            yield tuple(other if it == action else it for it in actions)


def _some(count: int) -> list[int]:
    """The simplest few actions, and a few from all over."""
    spread = range(0, count, max(1, count // _STAND_INS))
    return sorted({*range(min(count, _STAND_INS)), *spread})
