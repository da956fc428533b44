"""What a worker sends back for a shard, and how the client finds each trial's outcome in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mregtest.model.mutation.baseline import Baseline
from mregtest.model.mutation.decision import TrialOutcome
from mregtest.model.mutation.planning import MutantPlan, TrialPlan

TrialKey = tuple[object, ...]


@dataclass
class ShardResult:
    """The outcomes of a shard's trials, less those that might not hold on another machine."""

    outcomes: dict[TrialKey, TrialOutcome] = field(default_factory=dict)
    traces: list[bytes] = field(default_factory=list)  # Of flagged mutants, for a packet.


@dataclass(frozen=True)
class RunnerFailure:
    """What a worker sends in place of an answer when it cannot go on."""

    reason: str


def trial_key(rank: int, trial: TrialPlan) -> TrialKey:
    """Return a key that is equal on two machines only if both planned the same trial."""
    scenarios = trial.baseline.group.scenarios
    return (
        trial.located.mutant.id,
        (rank, str(trial.baseline.world), None if scenarios.whole else tuple(scenarios.scenarios)),
        (trial.likely, trial.switches),
    )


def needed_trials(
    plan: MutantPlan, baseline: Baseline, outcomes: Mapping[int, TrialOutcome]
) -> Iterator[tuple[int, TrialPlan]]:
    """Yield each trial that a mutant's verdict rests on, with the rank of its world.

    Which trial comes next depends on the outcomes so far. So the outcome of each must be in
    `outcomes`, under its rank, before the next is asked for.
    """
    first_rank = 0
    touched: set[str] = set()
    for worlds in baseline.rounds():
        # The worlds of one round run together, so they learn only from the rounds before.
        touched_before = set(touched)
        for rank, world in enumerate(worlds, first_rank):
            if trial := plan.trial_in(world, touched_before):
                yield rank, trial
                if outcomes[rank].verdict:
                    return
                touched |= outcomes[rank].touched
        first_rank += len(worlds)
