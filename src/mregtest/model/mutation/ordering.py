"""The order in which a mutant faces its tests. Most mutants are caught by the first few."""

import re
from collections import defaultdict
from collections.abc import Sequence

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.requests import ANYTHING
from mregtest.model.results import StepResult

_MOST_TESTS_FIRST = 8
_SLOW_STEPS = 100_000
_MOST_TESTS_WITH_A_WORD = 40
_WORD = re.compile(r"[^\W\d_]{3,}")


def is_costly(result: StepResult) -> bool:
    return result["steps"] > _SLOW_STEPS or result["python"]


def named_after(line: str, world: WorldBaseline) -> tuple[int, ...]:
    """Return the cheap trusted tests whose names share a rare word with a line, closest first.

    A line that runs at import is often a row of a table, and a test's parameters name that row.
    """
    closeness: dict[int, float] = defaultdict(float)
    for word in dict.fromkeys(_WORD.findall(line.lower())):
        holders = [at for at, name in enumerate(world.lowercase_names) if word in name]
        for position in holders if len(holders) <= _MOST_TESTS_WITH_A_WORD else ():
            closeness[position] += 1 / len(holders)
    return tuple(
        position
        for position in sorted(closeness, key=lambda position: (-closeness[position], position))
        if world.steps[position].expected != ANYTHING
        and not is_costly(world.results[position])
        and world.results[position]["name"] not in world.group.fragile_tests
    )[:_MOST_TESTS_WITH_A_WORD]


def likeliest_first(
    mutant: Mutant, world: WorldBaseline, reaching: Sequence[int], also: Sequence[int] = ()
) -> tuple[int, ...]:
    """Return the positions of every call of the trusted tests in `reaching`, and those in `also`.

    A few cheap tests that seem to be about the mutated function come first, one for each test
    function. The rest keep the suite's own order, since they may depend on it.
    """
    results, steps = world.results, world.steps
    names = {results[at]["name"] for at in reaching if steps[at].expected != ANYTHING}
    movable = sorted(world.positions_by_name[name][0] for name in names - world.group.fragile_tests)
    function_name = mutant.function.rpartition(".")[2].strip("_").lower()

    def rank(position: int) -> tuple[bool, bool, int]:
        result = results[position]
        is_slow = is_costly(result) or "schedule" in result["touched"]
        is_about_another = function_name not in result["name"].lower()
        return is_slow, is_about_another, len(result["hits"])

    best_by_function: dict[str, int] = {}
    for position in sorted(movable, key=rank):
        best_by_function.setdefault(results[position]["name"].partition("[")[0], position)
        if len(best_by_function) == _MOST_TESTS_FIRST:
            break
    first = list(best_by_function.values())
    every = {position for name in names for position in world.positions_by_name[name]}.union(also)
    return (*first, *sorted(every.difference(first)))
