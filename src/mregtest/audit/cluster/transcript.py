"""What a worker tells the client: its baseline, and the outcome of each trial that it ran."""

from dataclasses import dataclass, field

from mregtest.model.mutation.baseline import Baseline
from mregtest.model.mutation.decision import Decisions

Expectations = list[tuple[str, str, str | None]]  # World, scenario, and what it must give.


@dataclass
class Transcript:
    decisions: Decisions = field(default_factory=Decisions)
    traces: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class Failure:
    reason: str


def expectations(baseline: Baseline) -> Expectations:
    return [
        (str(world_baseline.world), suite.source.full_name(step.name), step.expected)
        for suite in baseline.groups
        for world_baseline in suite.worlds
        if world_baseline.results
        for step in world_baseline.steps
    ]


def disagreement(ours: Expectations, theirs: Expectations) -> str:
    """The first way in which a worker's baseline is not the client's. Empty if there is none."""
    if ours == theirs:
        return ""
    for one, other, verb in ((ours, theirs, "differs there"), (theirs, ours, "runs only there")):
        known = set(other)
        for world, name, expected in one:
            if (world, name, expected) not in known:
                return (
                    f"with no mutant in place, {name} {verb} in world {world}. It may depend on "
                    "a path, a variable or a file outside the project"
                )
    return "it runs the scenarios in another order"
