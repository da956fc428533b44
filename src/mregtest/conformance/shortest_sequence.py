"""Makes a failing action sequence as short, and then as simple, as it can be made.

An action is a number, and a lower one is simpler.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product

Actions = tuple[int, ...]

_EXHAUSTIVE_LENGTH = 8
_EXHAUSTIVE_COUNT = 2000
_SUBSTITUTES = 24


def shortest(
    failing: Actions, choices: int, first_failing: Callable[[Iterable[Actions]], Actions | None]
) -> Actions:
    """Return the shortest and simplest failing sequence that can be reached from `failing`.

    `choices` is the number of different actions. `first_failing` returns the first of some
    candidates that fails, or None.
    """
    tried = {failing}

    def untried(candidates: Iterable[Actions]) -> Iterator[Actions]:
        return (actions for actions in dict.fromkeys(candidates) if actions not in tried)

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
    """Yield the sequence with some of its actions left out."""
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
    """Yield shorter sequences of other actions, since one may do what two did together."""
    for length in range(1, min(len(actions), _EXHAUSTIVE_LENGTH)):
        if choices**length <= _EXHAUSTIVE_COUNT:
            yield from product(range(choices), repeat=length)
    if len(actions) <= _EXHAUSTIVE_LENGTH:
        for gone in range(len(actions)):
            rest = actions[:gone] + actions[gone + 1 :]
            for at, other in product(range(len(rest)), _substitutes(choices)):
                yield (*rest[:at], other, *rest[at + 1 :])


def _simplifications(actions: Actions, choices: int) -> Iterator[Actions]:
    """Yield the sequence with each use of one action replaced by a simpler action."""
    for action in dict.fromkeys(actions):
        for other in _substitutes(action):
            yield tuple(other if present == action else present for present in actions)


def _substitutes(count: int) -> list[int]:
    """Return the simplest few of the actions below `count`, and an even sample of the rest."""
    spread = range(0, count, max(1, count // _SUBSTITUTES))
    return sorted({*range(min(count, _SUBSTITUTES)), *spread})
