"""The order in which a mutant faces its tests. Most mutants are caught by the first few."""

from collections.abc import Sequence

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.requests import ANYTHING
from mregtest.model.results import StepResult

_MOST_TESTS_FIRST = 8
_SLOW_STEPS = 100_000


def is_costly(result: StepResult) -> bool:
    return result["steps"] > _SLOW_STEPS or result["python"]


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
