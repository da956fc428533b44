"""How many further schedules a scenario gets, in which its threads are preempted."""

from collections.abc import Sequence

from mregtest.worker.protocol.results import CallResult

# These few show whether two threads touch the same data, and what one schedule costs.
FIRST_SCHEDULES = 4
FEWEST_SCHEDULES = 10
MOST_SCHEDULES = 150
# The budget is counted in accesses and not in seconds, so that load changes no verdict.
_ACCESSES_FOR_ALL = 500_000


def is_exact(result: CallResult) -> bool:
    """Return True if nothing ran beside this call but threads that took turns."""
    return "schedule" not in result.get("unvaried", ()) and not result["python"]


def schedules_for(first: Sequence[CallResult]) -> int:
    """Return how many schedules a scenario gets in all, given its calls in the first few."""
    uses = [result["thread_use"] for result in first if "thread_use" in result]
    if not any(use["conflicts"] for use in uses):
        return 0
    if not all(map(is_exact, first)):
        return FEWEST_SCHEDULES  # It waits for the world outside, which is slow.
    accesses = max(use["accesses"] for use in uses)
    return min(max(_ACCESSES_FOR_ALL // accesses, FEWEST_SCHEDULES), MOST_SCHEDULES)
