"""Estimates how long trials will take, from the times of the baseline."""

from collections.abc import Sequence

from mregtest.model.mutation.planning import TrialPlan

_FORK_SECONDS = 0.02
_RUNS_OF_A_CATCH = 3  # The run that finds it, a control, and the run that repeats it.


def likely_seconds(trials: Sequence[TrialPlan], jobs: int) -> tuple[float, float]:
    """Return the time if each mutant's first test catches it, and the time if no test does."""
    whole = {
        world: sum(result["seconds"] for result in world.results)
        for world in {trial.baseline for trial in trials}
    }
    caught = missed = 0.0
    for trial in trials:
        world = trial.baseline
        start = _FORK_SECONDS + trial.at_import * world.run.load_seconds
        likely = [world.results[at]["seconds"] for at in trial.first_positions]
        caught += _RUNS_OF_A_CATCH * (start + (likely[0] if likely else whole[world]))
        missed += start + sum(likely) + trial.whole * whole[world]
    return caught / jobs, max(caught, missed) / jobs
